/* JSON as this program reads and writes it. Every json_t that is returned belongs to the caller. */
#ifndef DN_JOB_JSON_H
#define DN_JOB_JSON_H

#include <jansson.h>

#include "base/param.h"
#include "base/utf8.h"

/* Flags for json_dumps and its kin: no spaces, and 0.1 prints as 0.1. */
#define DN_JSON_COMPACT (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
#define DN_JSON_PRETTY (JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

/* A string with U+FFFD for each byte that is not valid UTF-8; null for NULL. Use it for file
 * names, tags and messages, on which json_string fails. */
json_t *dn_json_text(const char *text);

/* An integer if the value is whole, and null if it is not finite. */
json_t *dn_json_number(double value);

/* Compact text for the caller to free; NULL unless value is an object or an array. */
char *dn_json_dump(const json_t *value);

/* Members of an object: "", 0 or false when absent or of another type. */
const char *dn_member_text(const json_t *object, const char *name);
int64_t dn_member_int(const json_t *object, const char *name);
bool dn_member_bool(const json_t *object, const char *name);

/* Skips a byte-order mark and refuses duplicate keys. On failure returns NULL, with
 * DN_INVALID_JSON and the line and column. */
json_t *dn_json_parse(const char *text, size_t size, struct dn_error *err);

/* The RFC 9457 problem object, and back. An unknown code reads as DN_IO_ERROR. */
json_t *dn_problem_to_json(const struct dn_error *err);
enum dn_status dn_problem_from_json(const json_t *problem, struct dn_error *err);

/* Points err at the member name of the object at parent, such as "" or "/denoise". */
enum dn_status dn_error_point(struct dn_error *err, const char *parent, const char *name);

/* Checks and stores one value; null leaves the field as it is. Fails with DN_INVALID_FIELD. */
enum dn_status dn_param_set_json(const struct dn_param *param, void *values, const json_t *value,
                                 struct dn_error *err);

/* Stores each member of the object at parent, refusing any that the table lacks. */
enum dn_status dn_params_from_json(const struct dn_param *table, void *values, const json_t *object,
                                   const char *parent, struct dn_error *err);

/* Adds a member to object for each row, and returns object. Empty text is null. */
json_t *dn_params_to_json(const struct dn_param *table, const void *values, json_t *object);

#endif
