/* openapi.json: contract.json describes the replies, and the tables give all the rest. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "http/embed.h"
#include "http/routes.h"
#include "job/schema.h"
#include "job/spec.h"

DN_EMBED(dn_contract_text, "src/http/contract.json");

static json_t *member(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static json_t *ref(const char *kind, const char *name)
{
    return json_pack("{s:s+++}", "$ref", "#/components/", kind, "/", name);
}

static json_t *content(const char *type, json_t *schema)
{
    return json_pack("{s#:{s:o}}", type, (int)strcspn(type, ";"), "schema", schema);
}

static json_t *query_parameter(const struct dn_param *param)
{
    json_t *schema = dn_param_schema(param, false);
    json_object_del(schema, "description");
    if (param->type == DN_PARAM_CHOICE) {
        json_object_del(schema, "default");
        schema = json_pack("{s:s, s:o}", "type", "array", "items", schema);
    }
    if (strstr(param->name, "_after")) {
        json_object_del(schema, "pattern");
        json_object_set_new(schema, "format", json_string("date-time"));
    }
    return json_pack("{s:s, s:s, s:s, s:o}", "name", param->name, "in", "query", "description",
                     param->help, "schema", schema);
}

static json_t *parameters(const struct dn_route *route)
{
    json_t *list = json_array();
    if (strchr(route->path, '{'))
        json_array_append_new(list,
                              ref("parameters", strstr(route->path, "{id}") ? "Job" : "Node"));
    if (route->idempotent)
        json_array_append_new(list, ref("parameters", "IdempotencyKey"));
    for (const struct dn_param *param = route->query; param && param->name; param++)
        json_array_append_new(list, query_parameter(param));
    return list;
}

static json_t *success(const struct dn_route *route)
{
    json_t *body = NULL;
    if (route->reply)
        body = content("application/json", dn_schema_ref(route->reply));
    else if (route->content_type)
        body = content(route->content_type,
                       json_pack("{s:s, s:s*}", "type", "string", "format",
                                 strncmp(route->content_type, "text/", 5) ? "binary" : NULL));
    json_t *response = json_pack("{s:s, s:o*}", "description", "Success", "content", body);
    if (route->status == 201)
        json_object_set_new(response, "headers",
                            json_pack("{s:o}", "Location", ref("headers", "Location")));
    return response;
}

/* Lists the code in the description of its status. */
static void add_error(json_t *responses, enum dn_status status)
{
    const struct dn_status_info *info = dn_status_info(status);
    char key[8];
    snprintf(key, sizeof key, "%d", info->http_status);
    json_t *response = member(responses, key);
    const char *earlier = json_string_value(json_object_get(response, "description"));
    const bool waits = info->http_status == 429 || info->http_status == 503;
    json_object_update_new(response,
                           json_pack("{s:s++, s:o}", "description", earlier ? earlier : "",
                                     earlier ? ", " : "", info->code, "$ref",
                                     json_string(waits ? "#/components/responses/Busy"
                                                       : "#/components/responses/Problem")));
}

static json_t *responses(const struct dn_route *route)
{
    char key[8];
    snprintf(key, sizeof key, "%u", route->status ? route->status : 200);
    json_t *all = json_pack("{s:o}", key, success(route));
    if (route->query && dn_param_find(route->query, "dry_run"))
        json_object_set_new(all, "200", ref("responses", "Plan"));
    const bool reads = route->body || route->query || strcmp(route->method, "GET") != 0;
    const enum dn_status shared[] = {
        DN_BAD_REQUEST,
        route->body ? DN_INVALID_JSON : DN_OK,
        route->open ? DN_OK : DN_UNAUTHORIZED,
        DN_ORIGIN_NOT_ALLOWED,
        route->body ? DN_BODY_TOO_LARGE : DN_OK,
        reads ? DN_INVALID_FIELD : DN_OK,
        route->errors[0] ? DN_SHUTTING_DOWN : DN_OK,
    };
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        if (shared[i])
            add_error(all, shared[i]);
    for (size_t i = 0; i < sizeof route->errors / sizeof *route->errors && route->errors[i]; i++)
        add_error(all, route->errors[i]);
    return all;
}

static void add_operation(json_t *paths, const struct dn_route *route)
{
    json_t *body = route->body ? json_pack("{s:b, s:o}", "required", true, "content",
                                           content("application/json", dn_schema_ref(route->body)))
                               : NULL;
    char method[8] = "";
    for (size_t i = 0; route->method[i] && i + 1 < sizeof method; i++)
        method[i] = (char)tolower(route->method[i]);
    json_object_set_new(
        member(paths, route->path), method,
        json_pack("{s:s, s:s, s:o*, s:o, s:o*, s:o}", "operationId", route->name, "summary",
                  route->summary, "security", route->open ? json_array() : NULL, "parameters",
                  parameters(route), "requestBody", body, "responses", responses(route)));
}

static json_t *properties(json_t *schemas, const char *name)
{
    return member(member(schemas, name), "properties");
}

static void complete_schemas(json_t *schemas)
{
    dn_job_schemas(schemas);
    json_object_update_missing(properties(schemas, "Job"), properties(schemas, "JobRequest"));
    json_object_update_missing(properties(schemas, "Job"), properties(schemas, "PreviewRequest"));
    json_object_update_missing(properties(schemas, "Result"), properties(schemas, "Plan"));
    json_t *priority = dn_param_schema(dn_param_find(dn_spec_params, "priority"), false);
    json_object_del(priority, "default");
    json_object_set_new(properties(schemas, "JobChange"), "priority", priority);
    json_t *codes = json_array();
    for (enum dn_status status = DN_OK + 1; status < DN_STATUS_COUNT; status++)
        json_array_append_new(codes, json_string(dn_status_info(status)->code));
    /* Not an enum: a client must go on working when a code is added. */
    json_object_set_new(member(properties(schemas, "Problem"), "code"), "examples", codes);
}

json_t *dn_openapi(void)
{
    json_t *contract = json_loads(dn_contract_text, JSON_REJECT_DUPLICATES, NULL);
    json_object_set_new(member(contract, "info"), "version", json_string(DN_VERSION));
    for (const struct dn_route *route = dn_routes; route->method; route++)
        if (route->name)
            add_operation(member(contract, "paths"), route);
    complete_schemas(member(member(contract, "components"), "schemas"));
    return contract;
}
