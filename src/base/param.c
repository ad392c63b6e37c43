/* Reading, checking and writing the fields that parameter tables describe. */
#include "base/param.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct dn_param *dn_param_find(const struct dn_param *table, const char *name)
{
    for (; table->name; table++)
        if (!strcmp(table->name, name))
            return table;
    return NULL;
}

static void store_number(const struct dn_param *param, void *values, double number)
{
    void *field = (char *)values + param->offset;
    if (param->type == DN_PARAM_BOOL)
        *(bool *)field = number != 0;
    else if (param->type == DN_PARAM_REAL)
        *(double *)field = number;
    else
        *(int *)field = (int)number;
}

static void store_text(const struct dn_param *param, void *values, const char *text)
{
    snprintf((char *)values + param->offset, param->size, "%s", text);
}

void dn_params_set_defaults(const struct dn_param *table, void *values)
{
    for (; table->name; table++) {
        if (table->type == DN_PARAM_TEXT)
            store_text(table, values, table->def_text ? table->def_text : "");
        else
            store_number(table, values, table->automatic ? NAN : table->def);
    }
}

static bool in_range(const struct dn_param *param, double number)
{
    return (param->above_min ? number > param->min : number >= param->min) && number <= param->max;
}

enum dn_status dn_param_set_number(const struct dn_param *param, void *values, double number,
                                   struct dn_error *err)
{
    if (param->type != DN_PARAM_BOOL && !in_range(param, number))
        return dn_fail(err, DN_INVALID_FIELD, "%s is %.15g; use a value %s %.15g %s %.15g",
                       param->name, number, param->above_min ? "above" : "from", param->min,
                       param->above_min ? "and up to" : "to", param->max);
    if (param->type == DN_PARAM_INT && number != floor(number))
        return dn_fail(err, DN_INVALID_FIELD, "%s is %.15g; use a whole number", param->name,
                       number);
    if (param->odd && (int)number % 2 == 0)
        return dn_fail(err, DN_INVALID_FIELD, "%s is %.15g; use an odd number", param->name,
                       number);
    store_number(param, values, number);
    return DN_OK;
}

static enum dn_status parse_choice(const struct dn_param *param, void *values, const char *text,
                                   struct dn_error *err)
{
    char list[512] = "";
    for (int i = 0; param->choices[i]; i++) {
        if (!strcmp(param->choices[i], text)) {
            store_number(param, values, i);
            return DN_OK;
        }
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", param->choices[i]);
    }
    return dn_fail(err, DN_INVALID_FIELD, "%s is \"%.100s\"; use one of %s", param->name, text,
                   list);
}

static enum dn_status parse_bool(const struct dn_param *param, void *values, const char *text,
                                 struct dn_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (!strcasecmp(words[i], text))
            return dn_param_set_number(param, values, (double)(i % 2), err);
    return dn_fail(err, DN_INVALID_FIELD, "%s is \"%.100s\"; use true or false", param->name, text);
}

static enum dn_status parse_number(const struct dn_param *param, void *values, const char *text,
                                   struct dn_error *err)
{
    if (param->automatic && !strcmp(text, "auto")) {
        store_number(param, values, NAN);
        return DN_OK;
    }
    char *end;
    const double number = strtod(text, &end);
    if (end == text || *end)
        return dn_fail(err, DN_INVALID_FIELD, "%s is \"%.100s\"; use a number%s", param->name, text,
                       param->automatic ? " or \"auto\"" : "");
    return dn_param_set_number(param, values, number, err);
}

enum dn_status dn_param_set_text(const struct dn_param *param, void *values, const char *text,
                                 struct dn_error *err)
{
    if (param->type == DN_PARAM_CHOICE)
        return parse_choice(param, values, text, err);
    if (param->type == DN_PARAM_BOOL)
        return parse_bool(param, values, text, err);
    if (param->type != DN_PARAM_TEXT)
        return parse_number(param, values, text, err);
    if (strlen(text) >= param->size)
        return dn_fail(err, DN_INVALID_FIELD, "%s is %zu bytes long; the limit is %zu", param->name,
                       strlen(text), param->size - 1);
    store_text(param, values, text);
    return DN_OK;
}

double dn_param_number(const struct dn_param *param, const void *values)
{
    const void *field = (const char *)values + param->offset;
    if (param->type == DN_PARAM_BOOL)
        return *(const bool *)field;
    return param->type == DN_PARAM_REAL ? *(const double *)field : *(const int *)field;
}

const char *dn_param_text(const struct dn_param *param, const void *values)
{
    if (param->type == DN_PARAM_CHOICE)
        return param->choices[(int)dn_param_number(param, values)];
    return (const char *)values + param->offset;
}
