/* The handlers under /v1/jobs. */
#include "http/request.h"
#include "job/json.h"

static enum dn_status check_accepting(const struct dn_request *request, struct dn_error *err)
{
    if (dn_daemon_draining(request->site->daemon))
        return dn_fail(err, DN_SHUTTING_DOWN, "the daemon is shutting down and takes no new jobs");
    return DN_OK;
}

static void on_checked(void *context, const struct dn_intake *intake, const struct dn_error *err)
{
    struct dn_request *request = context;
    struct dn_error closed;
    const struct dn_error *refusal = err->status                         ? err
                                     : check_accepting(request, &closed) ? &closed
                                                                         : NULL;
    const char *key = request->route->idempotent ? request->headers.idempotency_key : NULL;
    /* A repeated request gets its job even if it would now be refused, say for its own output. */
    if (refusal && (!intake->request || !key || request->query.dry_run)) {
        dn_reply_error(request, refusal);
    } else if (request->query.dry_run) {
        dn_daemon_plan(request->site->daemon, intake->request, dn_reply_from_store, request);
    } else {
        const struct dn_submission submission = {
            .kind = request->kind,
            .request = intake->request,
            .priority = intake->priority,
            .output_key = *intake->output_key ? intake->output_key : NULL,
            .external_id = intake->external_id,
            .idempotency_key = key,
            .refusal = refusal,
        };
        dn_store_submit(request->site->store, &submission, dn_reply_from_store, request);
    }
}

void dn_submit(struct dn_request *request, enum dn_job_kind kind, dn_intake_fn *read)
{
    request->kind = kind;
    dn_checker_add(request->site->checker, read, request->body, request->body_size, on_checked,
                   request);
}

void dn_submit_job(struct dn_request *request)
{
    dn_submit(request, DN_KIND_JOB, dn_intake_job);
}

void dn_list_jobs(struct dn_request *request)
{
    const struct dn_query *query = &request->query;
    struct dn_listing listing = {
        .states = query->choices,
        .external_id = *query->external_id ? query->external_id : NULL,
        .updated_after_ms = -1,
        .page_size = query->page_size,
        .page_token = *query->page_token ? query->page_token : NULL,
    };
    if (*query->updated_after) {
        int64_t time_ms;
        if (!dn_time_parse(query->updated_after, &time_ms)) {
            struct dn_error err;
            dn_fail(&err, DN_INVALID_FIELD,
                    "updated_after is \"%s\"; use a time with its zone, as in 2030-01-31T12:00:00Z",
                    query->updated_after);
            dn_reply_error(request, &err);
            return;
        }
        listing.updated_after_ms = time_ms < 0 ? 0 : time_ms;
    }
    dn_store_list(request->site->store, &listing, dn_reply_from_store, request);
}

void dn_get_job(struct dn_request *request)
{
    dn_store_get(request->site->store, request->argument, dn_reply_from_store, request);
}

static enum dn_status read_priority(const struct dn_request *request, int *priority,
                                    struct dn_error *err)
{
    struct dn_param table[] = {*dn_param_find(dn_spec_params, "priority"), {0}};
    table[0].offset = 0;
    *priority = -1;
    json_t *body = dn_json_parse(request->body, request->body_size, err);
    enum dn_status status =
        body ? dn_params_from_json(table, priority, body, "", err) : err->status;
    json_decref(body);
    if (!status && *priority < 0) {
        dn_fail(err, DN_INVALID_FIELD, "priority is required");
        status = dn_error_point(err, "", "priority");
    }
    return status;
}

void dn_change_job(struct dn_request *request)
{
    int priority;
    struct dn_error err;
    if (read_priority(request, &priority, &err))
        dn_reply_error(request, &err);
    else
        dn_store_set_priority(request->site->store, request->argument, priority,
                              dn_reply_from_store, request);
}

void dn_delete_job(struct dn_request *request)
{
    dn_store_delete(request->site->store, request->argument, dn_reply_from_store, request);
}

void dn_cancel_job(struct dn_request *request)
{
    dn_store_cancel(request->site->store, request->argument, dn_reply_from_store, request);
}

void dn_retry_job(struct dn_request *request)
{
    struct dn_error err;
    if (check_accepting(request, &err))
        dn_reply_error(request, &err);
    else
        dn_store_retry(request->site->store, request->argument, dn_reply_from_store, request);
}

void dn_get_job_log(struct dn_request *request)
{
    dn_store_log(request->site->store, request->argument, dn_reply_from_store, request);
}
