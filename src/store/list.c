/* The queue as a whole: pages of jobs, counts, and pausing. */
#include <stdio.h>
#include <stdlib.h>

#include "store/job.h"

enum {
    TOKEN_SIZE = 64,
    PAGE_BYTES_MAX = 8 << 20
};

/* A page merges one short index range for each state, so its cost does not grow with the queue.
 * $1 is the set of states, $2 the limit, $3 the id to go on from, $4 the time to go on from and $5
 * the external id. A state that is not wanted gets a limit of 0. */
#define RANGE(state, bit, where, order)                                                            \
    "SELECT * FROM (SELECT id, updated_at FROM jobs WHERE state = " state " AND " PLAIN_JOB        \
    " AND " where " ORDER BY " order " LIMIT $2 * ($1 / " bit " % 2)) AS range" state
// clang-format off
#define PAGE(where, order)                                                                         \
    "SELECT " DN_JOB_COLUMNS " FROM jobs WHERE id IN (SELECT id FROM ("                            \
    RANGE(QUEUED, "1", where, order) " UNION ALL "                                                 \
    RANGE(RUNNING, "2", where, order) " UNION ALL "                                                \
    RANGE(SUCCEEDED, "4", where, order) " UNION ALL "                                              \
    RANGE(FAILED, "8", where, order) " UNION ALL "                                                 \
    RANGE(CANCELED, "16", where, order)                                                            \
    ") AS ranges ORDER BY " order " LIMIT $2) ORDER BY " order
// clang-format on

/* By whether it goes by time of update, then by whether it names an external id. */
static const char *const page_sql[2][2] = {
    {PAGE("id < $3 AND $4 < 0 AND $5 IS NULL", "id DESC"),
     PAGE("id < $3 AND $4 < 0 AND external_id = $5", "id DESC")},
    {PAGE("(updated_at, id) > ($4, $3) AND $5 IS NULL", "updated_at, id"),
     PAGE("(updated_at, id) > ($4, $3) AND external_id = $5", "updated_at, id")},
};

bool dn_page_token_read(const char *token, int64_t *time_ms, const char **id)
{
    if (*time_ms >= 0) {
        const size_t digits = strspn(token, "0123456789");
        if (!digits || digits > 18 || token[digits] != '_')
            return false;
        *time_ms = strtoll(token, NULL, 10);
        token += digits + 1;
    }
    *id = token;
    return dn_job_id_valid(token);
}

static void list(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_listing *l = args;
    int64_t time_ms = l->updated_after_ms;
    const char *id = "z"; /* after every id */
    if (l->page_token && !dn_page_token_read(l->page_token, &time_ms, &id)) {
        dn_fail(&request->reply.error, DN_INVALID_FIELD,
                "page_token is not one that a list with these filters returned");
        return;
    }
    const bool by_update = time_ms >= 0;
    bool more = dn_db_first(db, page_sql[by_update][l->external_id != NULL],
                            DN_ARGS(DN_INT(l->states ? l->states : ~0U), DN_INT(l->page_size + 1),
                                    DN_TEXT(id), DN_INT(time_ms), DN_TEXT(l->external_id)));
    char token[TOKEN_SIZE] = "";
    dn_text_add(&request->body, "{\"jobs\":[");
    for (int i = 0; more && i < l->page_size && request->body.size < PAGE_BYTES_MAX; i++) {
        const struct dn_job job = dn_job_read(db);
        dn_text_add(&request->body, i ? "," : "");
        dn_job_write(&request->body, &job);
        if (by_update)
            snprintf(token, sizeof token, "%lld_%s", (long long)job.updated_at, job.id);
        else
            snprintf(token, sizeof token, "%s", job.id);
        more = dn_db_next(db);
    }
    dn_text_string(&request->body, "],\"next_page_token\":", more ? token : NULL);
    dn_text_add(&request->body, "}");
}

void dn_store_list(struct dn_store *store, const struct dn_listing *listing, dn_reply_fn *done,
                   void *context)
{
    static const struct dn_operation operation = {
        list,
        DN_LANE_READ,
        sizeof *listing,
        {DN_STRING(struct dn_listing, external_id), DN_STRING(struct dn_listing, page_token)},
    };
    dn_store_post(store, &operation, listing, done, context);
}

static void summarize(struct dn_session *session, struct dn_call *request, const void *args)
{
    (void)args;
    struct dn_db *db = &session->db;
    struct dn_text *body = &request->body;
    dn_text_bool(body, "{\"paused\":", dn_db_scalar(db, "SELECT paused FROM queue", DN_NO_ARGS));
    for (int state = 0; state < DN_JOB_STATE_COUNT; state++) {
        dn_text_string(body, state ? "," : ",\"jobs\":{", dn_job_states[state]);
        dn_text_int(body, ":",
                    dn_db_scalar(db, "SELECT COUNT(*) FROM jobs WHERE state = $1 AND " PLAIN_JOB,
                                 DN_ARGS(DN_INT(state))));
    }
    const int64_t oldest = dn_db_scalar(db,
                                        "SELECT created_at FROM jobs WHERE state = " QUEUED
                                        " AND " PLAIN_JOB " ORDER BY id LIMIT 1",
                                        DN_NO_ARGS);
    dn_text_int(body, "},\"oldest_queued_seconds\":",
                oldest && oldest < db->now_ms ? (db->now_ms - oldest) / 1000 : 0);
    dn_text_int(body, ",\"webhooks_pending\":",
                dn_db_scalar(db, "SELECT COUNT(*) FROM webhooks", DN_NO_ARGS));
    dn_text_add(body, "}");
}

void dn_store_summary(struct dn_store *store, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(summarize, DN_LANE_SCAN);
    dn_store_post_target(store, &operation, (struct dn_target){0}, done, context);
}

static void set_paused(struct dn_session *session, struct dn_call *request, const void *args)
{
    const int64_t paused = ((const struct dn_target *)args)->number;
    dn_db_change(&session->db, "UPDATE queue SET paused = $1", DN_ARGS(DN_INT(paused)));
    request->events |= 1U << DN_STORE_WORK;
    dn_text_bool(&request->body, "{\"paused\":", paused);
    dn_text_add(&request->body, "}");
}

void dn_store_pause(struct dn_store *store, bool paused, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(set_paused, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.number = paused}, done, context);
}
