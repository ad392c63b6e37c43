/* The webhook outbox. */
#include "store/job.h"

void dn_job_announce(struct dn_db *db, struct dn_call *request, const char *id)
{
    request->events |= 1U << DN_STORE_FINISHED;
    if (!dn_db_first(db,
                     "SELECT " DN_JOB_COLUMNS " FROM jobs WHERE id = $1 AND " PLAIN_JOB
                     " AND EXISTS (SELECT 1 FROM webhook_targets)",
                     DN_ARGS(DN_TEXT(id))))
        return;
    const struct dn_job job = dn_job_read(db);
    struct dn_text text = {0};
    dn_job_write(&text, &job);
    dn_db_change(db,
                 "INSERT INTO webhooks (url, job_id, state, finished_at, due_at, job)"
                 " SELECT DISTINCT url, $1, $2, $3, $3, $4 FROM webhook_targets",
                 DN_ARGS(DN_TEXT(id), DN_INT(job.state), DN_INT(db->now_ms), DN_TEXT(text.data)));
    dn_text_clear(&text);
}

struct taking {
    const char *url;
    int limit;
    int64_t hide_ms;
};

static void take(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    struct dn_text *body = &request->body;
    const struct taking *taking = args;
    dn_text_add(body, "[");
    /* Materialized, because a locking subquery that ran twice would pass its limit. */
    bool row = dn_db_first(db,
                           "WITH due AS MATERIALIZED (SELECT job_id FROM webhooks"
                           "  WHERE url = $1 AND due_at <= $2 ORDER BY due_at LIMIT $4 {skip})"
                           " UPDATE webhooks SET attempt = attempt + 1, due_at = $2 + $3"
                           " WHERE url = $1 AND job_id IN (SELECT job_id FROM due)"
                           " RETURNING job_id, attempt, state, finished_at, job",
                           DN_ARGS(DN_TEXT(taking->url), DN_INT(db->now_ms),
                                   DN_INT(taking->hide_ms), DN_INT(taking->limit)));
    while (row) {
        dn_text_string(body, "{\"id\":", dn_db_text(db, 0));
        dn_text_int(body, ",\"attempt\":", dn_db_int(db, 1));
        dn_text_string(body, ",\"state\":", dn_job_states[dn_db_int(db, 2)]);
        dn_text_time(body, ",\"finished_at\":", dn_db_int(db, 3));
        dn_text_string(body, ",\"job\":", dn_db_text(db, 4));
        row = dn_db_next(db);
        dn_text_add(body, row ? "}," : "}");
    }
    dn_text_add(body, "]");
}

void dn_store_webhooks_take(struct dn_store *store, const char *url, int limit, int64_t hide_ms,
                            dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = {
        take, DN_LANE_WRITE, sizeof(struct taking), {DN_STRING(struct taking, url)}};
    dn_store_post(store, &operation, &(struct taking){url, limit, hide_ms}, done, context);
}

static void settle(struct dn_session *session, struct dn_call *request, const void *args)
{
    (void)request;
    struct dn_db *db = &session->db;
    const struct dn_target *delivery = args;
    if (delivery->number < 0)
        dn_db_change(db, "DELETE FROM webhooks WHERE url = $1 AND job_id = $2",
                     DN_ARGS(DN_TEXT(delivery->name), DN_TEXT(delivery->id)));
    else
        dn_db_change(db, "UPDATE webhooks SET due_at = $3 WHERE url = $1 AND job_id = $2",
                     DN_ARGS(DN_TEXT(delivery->name), DN_TEXT(delivery->id),
                             DN_INT(db->now_ms + delivery->number)));
}

void dn_store_webhook_settle(struct dn_store *store, const char *url, const char *id,
                             int64_t delay_ms, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(settle, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){id, url, delay_ms}, done, context);
}
