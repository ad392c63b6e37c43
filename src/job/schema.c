/* The parameter tables as JSON Schema, and as the lists in /v1/info. */
#include "job/schema.h"

#include <stdio.h>

#include "filter/filter.h"
#include "job/json.h"
#include "job/preview.h"
#include "job/spec.h"

static const char *const type_names[] = {
    [DN_PARAM_BOOL] = "boolean",  [DN_PARAM_INT] = "integer", [DN_PARAM_REAL] = "number",
    [DN_PARAM_CHOICE] = "string", [DN_PARAM_TEXT] = "string",
};

json_t *dn_schema_ref(const char *name)
{
    return json_pack("{s:s+}", "$ref", "#/components/schemas/", name);
}

static json_t *names_of(const char *const *names)
{
    json_t *array = json_array();
    for (; *names; names++)
        json_array_append_new(array, json_string(*names));
    return array;
}

/* NULL if there is none. */
static json_t *default_of(const struct dn_param *param)
{
    if (param->type == DN_PARAM_TEXT || param->automatic)
        return json_string(param->automatic ? "auto" : param->def_text);
    if (param->type == DN_PARAM_CHOICE)
        return json_string(param->choices[(int)param->def]);
    return param->type == DN_PARAM_BOOL ? json_boolean(param->def != 0)
                                        : dn_json_number(param->def);
}

static json_t *value_schema(const struct dn_param *param)
{
    json_t *schema = json_pack("{s:s}", "type", type_names[param->type]);
    if (param->type == DN_PARAM_CHOICE) {
        json_object_set_new(schema, "enum", names_of(param->choices));
    } else if (param->type == DN_PARAM_TEXT) {
        if (param->required || param->min > 0)
            json_object_set_new(schema, "minLength", json_integer(1));
        json_object_set_new(schema, "maxLength", json_integer((json_int_t)param->size - 1));
    } else if (param->type != DN_PARAM_BOOL) {
        json_object_set_new(schema, param->above_min ? "exclusiveMinimum" : "minimum",
                            dn_json_number(param->min));
        json_object_set_new(schema, "maximum", dn_json_number(param->max));
        if (param->odd)
            json_object_set_new(schema, "not", json_pack("{s:i}", "multipleOf", 2));
    }
    return schema;
}

static json_t *or_null(json_t *schema)
{
    return json_pack("{s:[o, {s:s}]}", "anyOf", schema, "type", "null");
}

json_t *dn_param_schema(const struct dn_param *param, bool nullable)
{
    json_t *schema = value_schema(param);
    if (param->type == DN_PARAM_TEXT)
        json_object_set_new(schema, "pattern", json_string("^[^\\u0000]*$"));
    schema = nullable ? or_null(schema) : schema;
    if (nullable && param->automatic)
        json_array_insert_new(json_object_get(schema, "anyOf"), 1,
                              json_pack("{s:s, s:s}", "type", "string", "const", "auto"));
    json_object_update_new(schema, json_pack("{s:o*, s:s*}", "default", default_of(param),
                                             "description", param->help));
    return schema;
}

static json_t *add_properties(json_t *properties, const struct dn_param *table)
{
    for (; table->name; table++)
        json_object_set_new(properties, table->name, dn_param_schema(table, !table->required));
    return properties;
}

static json_t *closed_object(const char *description, json_t *properties, json_t *required)
{
    return json_pack("{s:s, s:s, s:o, s:o*, s:b}", "type", "object", "description", description,
                     "properties", properties, "required", required, "additionalProperties", false);
}

static json_t *algorithm_schema(const struct dn_filter *filter)
{
    const bool is_default = filter == dn_filters[0];
    json_t *name = json_pack("{s:s, s:s}", "type", "string", "const", filter->name);
    json_t *properties = json_pack("{s:o}", "algorithm", is_default ? or_null(name) : name);
    add_properties(add_properties(properties, dn_denoise_params), filter->params);
    return closed_object(filter->help, properties,
                         is_default ? NULL : json_pack("[s]", "algorithm"));
}

void dn_job_schemas(json_t *schemas)
{
    json_t *job = add_properties(json_object(), dn_spec_params);
    json_object_set_new(job, "denoise", or_null(dn_schema_ref("Denoise")));
    json_object_set_new(job, "encode", or_null(dn_schema_ref("Encode")));
    json_object_set_new(job, "metadata", or_null(dn_schema_ref("Metadata")));
    json_object_set_new(schemas, "JobRequest",
                        closed_object("Null means the default. Lengths are in bytes of UTF-8.", job,
                                      json_pack("[s, s]", "input", "output")));
    json_t *preview = add_properties(json_object(), dn_preview_params);
    json_object_set(preview, "denoise", json_object_get(job, "denoise"));
    json_object_set_new(schemas, "PreviewRequest",
                        closed_object("One frame to denoise", preview, json_pack("[s]", "input")));
    json_t *variants = json_array();
    /* The default goes last: generated clients take the first variant that they can read. */
    for (const struct dn_filter *const *filter = dn_filters; *filter; filter++) {
        char name[64];
        snprintf(name, sizeof name, "Denoise_%s", (*filter)->name);
        json_object_set_new(schemas, name, algorithm_schema(*filter));
        json_array_insert_new(variants, 0, dn_schema_ref(name));
    }
    json_object_set_new(schemas, "Denoise", json_pack("{s:o}", "oneOf", variants));
    json_object_set_new(schemas, "Encode",
                        closed_object("How the picture is encoded",
                                      add_properties(json_object(), dn_encode_params), NULL));
}

static json_t *describe(const struct dn_param *table)
{
    json_t *list = json_array();
    for (; table->name; table++) {
        json_t *row = json_pack("{s:s, s:s?, s:o?, s:b, s:b}", "name", table->name, "help",
                                table->help, "default", default_of(table), "required",
                                table->required, "automatic", table->automatic);
        json_object_update_new(row, value_schema(table));
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *describe_algorithm(const struct dn_filter *filter)
{
    return json_pack("{s:s, s:s, s:b, s:o}", "name", filter->name, "help", filter->help,
                     "uses_preset", filter->uses_preset, "parameters", describe(filter->params));
}

json_t *dn_job_parameters(void)
{
    json_t *algorithms = json_array();
    for (const struct dn_filter *const *filter = dn_filters; *filter; filter++)
        json_array_append_new(algorithms, describe_algorithm(*filter));
    return json_pack("{s:o, s:{s:o, s:o, s:o, s:o}}", "algorithms", algorithms, "parameters", "job",
                     describe(dn_spec_params), "denoise", describe(dn_denoise_params), "encode",
                     describe(dn_encode_params), "preview", describe(dn_preview_params));
}
