/* The one table of endpoints, which drives dispatch, the metrics and openapi.json. */
#ifndef DN_HTTP_ROUTES_H
#define DN_HTTP_ROUTES_H

#include <jansson.h>

#include "base/param.h"

enum {
    DN_MAX_ROUTES = 48,
    DN_ARGUMENT_MAX = 128
};

struct dn_request;

/* Runs on the loop and never blocks. It replies once, at once or from a later callback. */
typedef void dn_handler(struct dn_request *request);

struct dn_route {
    const char *method; /* NULL ends the table */
    const char *path;   /* may have one part in braces; {id} takes only a job's id */
    const char *name;   /* the operation's id; NULL leaves it out of openapi.json */
    const char *summary;
    dn_handler *handle;
    const char *file; /* from DN_EMBED, for dn_send_file */
    bool open;        /* needs no token */
    bool idempotent;  /* honours Idempotency-Key */
    const struct dn_param *query;
    const char *body;          /* the name of the request's schema */
    unsigned status;           /* on success; 0 for 200 */
    const char *reply;         /* the name of a JSON reply's schema, */
    const char *content_type;  /* or else the reply's type */
    enum dn_status errors[14]; /* besides those of access, of the body and of the query */
};

extern const struct dn_route dn_routes[];

/* Whether path has the route's form. Copies the part that stands for the braces, cut to fit. */
bool dn_route_matches(const struct dn_route *route, const char *path,
                      char argument[DN_ARGUMENT_MAX]);

/* The whole contract. */
json_t *dn_openapi(void);

dn_handler dn_submit_job, dn_list_jobs, dn_get_job, dn_change_job, dn_delete_job, dn_cancel_job,
    dn_retry_job, dn_get_job_log;
dn_handler dn_submit_preview, dn_get_picture;
dn_handler dn_get_queue, dn_pause_queue, dn_resume_queue, dn_list_nodes, dn_drain_node,
    dn_resume_node;
dn_handler dn_get_info, dn_get_health, dn_get_readiness, dn_get_metrics, dn_get_openapi,
    dn_send_file;

#endif
