/* What a handler is given, and how it replies. Everything here runs on the loop's thread. */
#ifndef DN_HTTP_REQUEST_H
#define DN_HTTP_REQUEST_H

#include <microhttpd.h>

#include "daemon/daemon.h"
#include "http/access.h"
#include "http/checker.h"
#include "http/metrics.h"
#include "http/query.h"
#include "http/routes.h"

enum {
    DN_BODY_MAX = 65536
};

/* What all requests share. */
struct dn_site {
    struct dn_daemon *daemon;
    struct dn_store *store;
    struct dn_checker *checker;
    struct dn_access access;
    struct dn_traffic traffic;
    char *openapi; /* made on first use */
};

/* It lives until it has been answered. */
struct dn_request {
    struct dn_site *site;
    const struct dn_route *route;   /* NULL if there is none */
    char argument[DN_ARGUMENT_MAX]; /* the part of the path in braces */
    struct dn_headers headers;
    struct dn_query query;
    char *body;
    size_t body_size;
    enum dn_job_kind kind; /* of what is being submitted */

    /* The reply. Its status is 0 until there is one; response stays NULL if memory has run out. */
    unsigned status;
    struct MHD_Response *response;
    void (*on_reply)(struct dn_request *request);
};

/* Finds the route and checks all that comes before the body. A refusal answers the request. */
void dn_request_begin(struct dn_request *request, struct MHD_Connection *connection,
                      const char *method, const char *path, bool local);

/* Each takes what it is given: body is from malloc, and NULL json means that memory ran out. The
 * status and the type are the route's. */
void dn_reply_bytes(struct dn_request *request, char *body, size_t size);
void dn_reply_json(struct dn_request *request, json_t *json);

/* For text that outlives the request. */
void dn_reply_constant(struct dn_request *request, const char *text);

void dn_reply_error(struct dn_request *request, const struct dn_error *err);

/* A dn_reply_fn that passes the store's answer on to the request that is its context. */
dn_reply_fn dn_reply_from_store;

/* Reads the body with read, away from the loop, queues it, and replies. */
void dn_submit(struct dn_request *request, enum dn_job_kind kind, dn_intake_fn *read);

#endif
