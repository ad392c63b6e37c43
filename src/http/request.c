/* The checks that a request passes before its handler runs. */
#include "http/request.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "job/json.h"

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    dn_headers_add(context, name, value);
    return MHD_YES;
}

/* A proxy in front might read such a body differently than we do. */
static enum dn_status check_framing(const struct dn_headers *h, struct dn_error *err)
{
    if (h->repeated)
        return dn_fail(err, DN_BAD_REQUEST, "the header %s is given twice", h->repeated);
    if (h->transfer_encoding &&
        (h->content_length || strcasecmp(h->transfer_encoding, "chunked") != 0))
        return dn_fail(err, DN_BAD_REQUEST,
                       "use either Content-Length or Transfer-Encoding: chunked");
    return DN_OK;
}

static void find_route(struct dn_request *request, const char *method, const char *path)
{
    method = strcmp(method, "HEAD") ? method : "GET";
    for (const struct dn_route *route = dn_routes; route->method && !request->route; route++)
        if (!strcmp(route->method, method) && dn_route_matches(route, path, request->argument))
            request->route = route;
}

static void refuse_route(struct dn_request *request, const char *method, const char *path)
{
    char allowed[64] = "";
    for (const struct dn_route *route = dn_routes; route->method; route++) {
        const size_t used = strlen(allowed);
        if (dn_route_matches(route, path, request->argument))
            snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", " : "",
                     route->method);
    }
    struct dn_error err;
    if (*allowed)
        dn_fail(&err, DN_METHOD_NOT_ALLOWED, "%.200s takes %s, not %.20s", path, allowed, method);
    else
        dn_fail(&err, DN_NOT_FOUND, "%.200s is not an endpoint; /openapi.json lists them", path);
    dn_reply_error(request, &err);
    if (*allowed && request->response)
        MHD_add_response_header(request->response, "Allow", allowed);
}

/* Also puts it in lower case. */
static bool is_job_id(char *id)
{
    for (int i = 0; i < DN_JOB_ID_SIZE - 1; i++) {
        const bool dash = i == 8 || i == 13 || i == 18 || i == 23;
        if (dash ? id[i] != '-' : !isxdigit((unsigned char)id[i]))
            return false;
        id[i] = (char)tolower((unsigned char)id[i]);
    }
    return !id[DN_JOB_ID_SIZE - 1];
}

static enum dn_status check_argument(struct dn_request *request, struct dn_error *err)
{
    if (strstr(request->route->path, "{id}") && !is_job_id(request->argument))
        return dn_fail(err, DN_JOB_NOT_FOUND, "\"%s\" is not a job's id", request->argument);
    if (!dn_is_utf8(request->argument))
        return dn_fail(err, DN_BAD_REQUEST, "the path is not UTF-8, or is too long");
    return DN_OK;
}

static enum dn_status check_key(const struct dn_request *request, struct dn_error *err)
{
    const char *key = request->route->idempotent ? request->headers.idempotency_key : NULL;
    if (key && (!*key || strlen(key) > 255 || !dn_is_utf8(key)))
        return dn_fail(err, DN_BAD_REQUEST, "Idempotency-Key must be 1 to 255 bytes of UTF-8");
    return DN_OK;
}

struct query_reading {
    struct dn_request *request;
    struct dn_error *err;
};

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    const struct query_reading *reading = context;
    struct dn_request *request = reading->request;
    return (*name || value) &&
                   dn_query_set(&request->query, request->route->query, name, value, reading->err)
               ? MHD_NO
               : MHD_YES;
}

/* A misspelt dry_run must not start a job. Where nothing can go wrong, extras are let be. */
static enum dn_status read_query(struct dn_request *request, struct MHD_Connection *connection,
                                 struct dn_error *err)
{
    const struct dn_route *route = request->route;
    if (route->query)
        dn_params_set_defaults(route->query, &request->query);
    else if (!strcmp(route->method, "GET"))
        return DN_OK;
    err->status = DN_OK;
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, on_parameter,
                              &(struct query_reading){request, err});
    return err->status;
}

void dn_request_begin(struct dn_request *request, struct MHD_Connection *connection,
                      const char *method, const char *path, bool local)
{
    struct dn_error err;
    MHD_get_connection_values(connection, MHD_HEADER_KIND, on_header, &request->headers);
    find_route(request, method, path);
    const struct dn_route *route = request->route;
    if (check_framing(&request->headers, &err) ||
        dn_access_check(&request->site->access, &request->headers, local, route && route->open,
                        &err) ||
        (route && (check_argument(request, &err) || check_key(request, &err) ||
                   read_query(request, connection, &err))))
        dn_reply_error(request, &err);
    else if (!route)
        refuse_route(request, method, path);
}
