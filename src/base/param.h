/* Parameter tables: one row drives validation, flags, help, /v1/info and the OpenAPI schemas. */
#ifndef DN_BASE_PARAM_H
#define DN_BASE_PARAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    DN_PATH_MAX = 4096
};

enum dn_param_type {
    DN_PARAM_BOOL,
    DN_PARAM_INT,    /* an int */
    DN_PARAM_REAL,   /* a double */
    DN_PARAM_CHOICE, /* an enum, whose value indexes choices */
    DN_PARAM_TEXT,   /* a char array; empty means left out */
};

struct dn_param {
    const char *name; /* NULL ends a table */
    enum dn_param_type type;
    size_t offset, size;
    double def, min, max;
    const char *def_text;
    const char *const *choices; /* ends with NULL */
    bool above_min;             /* min itself is refused */
    bool odd;                   /* even numbers are refused */
    bool automatic;             /* a real that may be "auto", its default, which is stored as NaN */
    bool required;
    const char *help;
};

/* A row whose name, place and type come from the field. gcc makes an enum an unsigned int. */
// clang-format off
#define DN_PARAM(owner, field, ...)                                                                \
    {.name = #field, .offset = offsetof(owner, field), .size = sizeof(((owner *)0)->field),        \
     .type = _Generic(((owner *)0)->field, bool: DN_PARAM_BOOL, int: DN_PARAM_INT,                 \
                      double: DN_PARAM_REAL, unsigned: DN_PARAM_CHOICE, char *: DN_PARAM_TEXT),    \
     __VA_ARGS__}
// clang-format on

/* A setting as a person gave it. */
struct dn_flag {
    const char *name; /* as in its table, with underscores */
    const char *value;
};

/* NULL if the table has no such row. */
const struct dn_param *dn_param_find(const struct dn_param *table, const char *name);

void dn_params_set_defaults(const struct dn_param *table, void *values);

/* Checks and stores a bool, int or real; fails with DN_INVALID_FIELD. */
enum dn_status dn_param_set_number(const struct dn_param *param, void *values, double number,
                                   struct dn_error *err);

/* Checks and stores a value of any type as a person types it; fails with DN_INVALID_FIELD. */
enum dn_status dn_param_set_text(const struct dn_param *param, void *values, const char *text,
                                 struct dn_error *err);

/* The value of a bool, int or real. */
double dn_param_number(const struct dn_param *param, const void *values);

/* The value of a choice or text. */
const char *dn_param_text(const struct dn_param *param, const void *values);

#endif
