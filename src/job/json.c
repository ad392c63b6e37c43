/* JSON as this program reads and writes it: safe text, problem objects and parameter tables. */
#include "job/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *dn_json_text(const char *text)
{
    static const char replacement[3] = "\xef\xbf\xbd";
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    char *clean = malloc(strlen(text) * sizeof replacement + 1);
    if (!clean)
        return NULL;
    size_t used = 0;
    while (*text) {
        const size_t length = dn_utf8_length(text);
        memcpy(clean + used, length ? text : replacement, length ? length : sizeof replacement);
        used += length ? length : sizeof replacement;
        text += length ? length : 1;
    }
    string = json_stringn(clean, used);
    free(clean);
    return string;
}

json_t *dn_json_number(double value)
{
    if (!isfinite(value))
        return json_null();
    const bool whole = value == floor(value) && fabs(value) < 0x1p53;
    return whole ? json_integer((json_int_t)value) : json_real(value);
}

char *dn_json_dump(const json_t *value)
{
    return json_dumps(value, DN_JSON_COMPACT & ~JSON_ENCODE_ANY);
}

json_t *dn_json_parse(const char *text, size_t size, struct dn_error *err)
{
    if (size >= 2 &&
        (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] || !text[1])) {
        dn_fail(err, DN_INVALID_JSON, "line 1: the text looks like UTF-16; save it as UTF-8");
        return NULL;
    }
    const size_t mark = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
    json_error_t error;
    json_t *json = json_loadb(size ? text + mark : "", size - mark,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!json)
        dn_fail(err, DN_INVALID_JSON, "line %d, column %d: %s", error.line, error.column,
                json_error_code(&error) == json_error_null_character ? "text may not hold \\u0000"
                                                                     : error.text);
    return json;
}

json_t *dn_problem_to_json(const struct dn_error *err)
{
    const struct dn_status_info *info = dn_status_info(err->status);
    return json_pack("{s:s+, s:s, s:i, s:o, s:s, s:b, s:o*}", "type",
                     "urn:denoised:problem:", info->code, "title", info->title, "status",
                     info->http_status, "detail", dn_json_text(err->message), "code", info->code,
                     "retryable", info->retryable, "pointer",
                     *err->pointer ? dn_json_text(err->pointer) : NULL);
}

const char *dn_member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

int64_t dn_member_int(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

bool dn_member_bool(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_true(value);
}

enum dn_status dn_problem_from_json(const json_t *problem, struct dn_error *err)
{
    enum dn_status found = DN_IO_ERROR;
    for (enum dn_status status = DN_OK + 1; status < DN_STATUS_COUNT; status++)
        if (!strcmp(dn_status_info(status)->code, dn_member_text(problem, "code")))
            found = status;
    dn_fail(err, found, "%s", dn_member_text(problem, "detail"));
    return dn_blame(err, dn_member_text(problem, "pointer"));
}

enum dn_status dn_error_point(struct dn_error *err, const char *parent, const char *name)
{
    char pointer[sizeof err->pointer]; /* name may lie in err->pointer */
    size_t used = (size_t)snprintf(pointer, sizeof pointer, "%.64s/", parent);
    for (; *name && used + 2 < sizeof pointer; name++) {
        if (*name == '~' || *name == '/')
            pointer[used++] = '~';
        pointer[used++] = *name == '~' ? '0' : *name == '/' ? '1' : *name;
    }
    pointer[used] = '\0';
    return dn_blame(err, pointer);
}

static const char *kind_of(const json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        return json_is_object(value) ? "an object" : "an array";
    return json_is_string(value) ? "a string" : json_is_number(value) ? "a number" : "a boolean";
}

enum dn_status dn_param_set_json(const struct dn_param *param, void *values, const json_t *value,
                                 struct dn_error *err)
{
    const char *text = json_string_value(value);
    const char *wanted = param->automatic ? "a number or \"auto\"" : "a number";
    if (json_is_null(value))
        return DN_OK;
    if (param->type == DN_PARAM_BOOL) {
        if (json_is_boolean(value))
            return dn_param_set_number(param, values, json_is_true(value), err);
        wanted = "true or false";
    } else if (param->type == DN_PARAM_CHOICE || param->type == DN_PARAM_TEXT) {
        if (text)
            return dn_param_set_text(param, values, text, err);
        wanted = "a string";
    } else if (json_is_number(value)) {
        return dn_param_set_number(param, values, json_number_value(value), err);
    } else if (text && param->automatic && !strcmp(text, "auto")) {
        return dn_param_set_text(param, values, text, err);
    }
    return dn_fail(err, DN_INVALID_FIELD, "%s is %s; use %s", param->name, kind_of(value), wanted);
}

enum dn_status dn_params_from_json(const struct dn_param *table, void *values, const json_t *object,
                                   const char *parent, struct dn_error *err)
{
    if (!json_is_object(object))
        return dn_fail(err, DN_INVALID_FIELD, "use a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        const struct dn_param *param = dn_param_find(table, name);
        if (param ? dn_param_set_json(param, values, value, err)
                  : dn_fail(err, DN_INVALID_FIELD, "\"%.100s\" is not a setting here", name))
            return dn_error_point(err, parent, name);
    }
    return DN_OK;
}

static json_t *param_to_json(const struct dn_param *param, const void *values)
{
    if (param->type == DN_PARAM_CHOICE || param->type == DN_PARAM_TEXT) {
        const char *text = dn_param_text(param, values);
        return dn_json_text(*text ? text : NULL);
    }
    const double number = dn_param_number(param, values);
    if (param->type == DN_PARAM_BOOL)
        return json_boolean(number != 0);
    return isnan(number) ? json_string("auto") : dn_json_number(number);
}

json_t *dn_params_to_json(const struct dn_param *table, const void *values, json_t *object)
{
    for (; table->name; table++)
        json_object_set_new_nocheck(object, table->name, param_to_json(table, values));
    return object;
}
