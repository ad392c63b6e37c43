/* Replies, and the headers that they all carry. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "http/request.h"
#include "job/json.h"

static const char page_policy[] =
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

static void add_header(const struct dn_request *request, const char *name, const char *value)
{
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}

static void set_reply(struct dn_request *request, unsigned status, const char *type,
                      struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    if (type)
        add_header(request, "Content-Type", type);
    add_header(request, "Cache-Control", "no-store");
    add_header(request, "X-Content-Type-Options", "nosniff");
    request->on_reply(request);
}

static struct MHD_Response *response_taking(char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(body);
    return response;
}

/* The terminator becomes a newline, for the sake of terminals. */
static struct MHD_Response *response_taking_line(char *text)
{
    if (!text)
        return NULL;
    const size_t length = strlen(text);
    text[length] = '\n';
    return response_taking(text, length + 1);
}

static void succeed(struct dn_request *request, struct MHD_Response *response)
{
    const struct dn_route *route = request->route;
    const unsigned status = route->status && !request->query.dry_run ? route->status : MHD_HTTP_OK;
    set_reply(request, status, route->reply ? "application/json" : route->content_type, response);
}

void dn_reply_bytes(struct dn_request *request, char *body, size_t size)
{
    succeed(request, response_taking(body, size));
}

void dn_reply_json(struct dn_request *request, json_t *json)
{
    succeed(request, response_taking_line(json_dumps(json, DN_JSON_COMPACT)));
    json_decref(json);
}

void dn_reply_constant(struct dn_request *request, const char *text)
{
    succeed(request, text ? MHD_create_response_from_buffer(strlen(text), (char *)text,
                                                            MHD_RESPMEM_PERSISTENT)
                          : NULL);
}

void dn_send_file(struct dn_request *request)
{
    dn_reply_constant(request, request->route->file);
    add_header(request, "Content-Security-Policy", page_policy);
    add_header(request, "Referrer-Policy", "no-referrer");
}

void dn_reply_error(struct dn_request *request, const struct dn_error *err)
{
    const struct dn_status_info *info = dn_status_info(err->status);
    json_t *problem = dn_problem_to_json(err);
    set_reply(request, (unsigned)info->http_status, "application/problem+json",
              response_taking_line(json_dumps(problem, DN_JSON_COMPACT)));
    json_decref(problem);
    request->site->traffic.refusals[err->status]++;
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        add_header(request, "WWW-Authenticate", "Bearer realm=\"denoised\"");
    if (request->status == MHD_HTTP_TOO_MANY_REQUESTS ||
        request->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        add_header(request, "Retry-After", err->status == DN_QUEUE_FULL ? "30" : "5");
    if (request->status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        dn_log(DN_LOG_ERROR, NULL, "%s %s: %s", request->route->method, request->route->path,
               err->message);
}

void dn_reply_from_store(void *context, struct dn_reply *reply)
{
    struct dn_request *request = context;
    if (reply->error.status) {
        dn_reply_error(request, &reply->error);
        return;
    }
    succeed(request, request->route->reply ? response_taking_line(reply->body)
                                           : response_taking(reply->body, reply->size));
    reply->body = NULL;
    if (request->status == MHD_HTTP_CREATED) {
        char location[64];
        snprintf(location, sizeof location, "/v1/jobs/%s", reply->id);
        add_header(request, "Location", location);
    }
    if (reply->replayed)
        add_header(request, "Idempotent-Replayed", "true");
}
