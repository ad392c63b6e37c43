/* Retention: finished jobs, nodes that are long gone, and deliveries that nobody takes. */
#include "store/call.h"
#include "store/lease.h"

enum {
    BATCH = 100, /* few enough that the submissions sharing its commit are not held up */
    NODE_KEEP_MS = 7 * 24 * 3600 * 1000,
    WEBHOOK_KEEP_MS = NODE_KEEP_MS
};

static void prune(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_retention *retention = args;
    int64_t room = BATCH;
    for (int kind = 0; kind < DN_KIND_COUNT; kind++) {
        for (int state = DN_JOB_SUCCEEDED; state < DN_JOB_STATE_COUNT; state++) {
            const int64_t keep_ms = kind == DN_KIND_PREVIEW  ? retention->keep_previews_ms
                                    : state == DN_JOB_FAILED ? retention->keep_failed_ms
                                                             : retention->keep_ms;
            room -= dn_db_change(
                db,
                "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE state = $1"
                " AND kind = $2 AND updated_at < $3 ORDER BY updated_at LIMIT $4"
                " {skip})",
                DN_ARGS(DN_INT(state), DN_INT(kind), DN_INT(db->now_ms - keep_ms), DN_INT(room)));
        }
    }
    room -=
        dn_db_change(db,
                     "DELETE FROM webhooks WHERE (url, job_id) IN"
                     " (SELECT url, job_id FROM webhooks WHERE finished_at < $1 LIMIT $2 {skip})",
                     DN_ARGS(DN_INT(db->now_ms - WEBHOOK_KEEP_MS), DN_INT(room)));
    dn_db_change(db, "DELETE FROM nodes WHERE lost_at < $1",
                 DN_ARGS(DN_INT(db->now_ms - NODE_KEEP_MS)));
    if (!room)
        dn_text_add(&request->body, "true");
}

void dn_store_prune(struct dn_store *store, const struct dn_retention *retention, dn_reply_fn *done,
                    void *context)
{
    static const struct dn_operation operation = {
        .run = prune, .lane = DN_LANE_WRITE, .args_size = sizeof *retention};
    dn_store_post(store, &operation, retention, done, context);
}
