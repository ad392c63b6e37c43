/* Taking jobs, holding them and settling them. */
#include "store/lease.h"

#include "store/job.h"

#define HELD "id = $1 AND token = $2 AND state = " RUNNING
#define TAKEN                                                                                      \
    " RETURNING id, kind, token, attempt, failures, losses, suspect, cancel, request, progress,"   \
    " result, warnings, error"

static void write_taken(struct dn_db *db, struct dn_text *body)
{
    dn_text_string(body, "{\"id\":", dn_db_text(db, 0));
    dn_text_int(body, ",\"kind\":", dn_db_int(db, 1));
    dn_text_int(body, ",\"token\":", dn_db_int(db, 2));
    dn_text_int(body, ",\"attempt\":", dn_db_int(db, 3));
    dn_text_int(body, ",\"failures\":", dn_db_int(db, 4));
    dn_text_int(body, ",\"losses\":", dn_db_int(db, 5));
    dn_text_bool(body, ",\"suspect\":", dn_db_int(db, 6));
    dn_text_bool(body, ",\"cancel\":", dn_db_int(db, 7));
    dn_text_json(body, ",\"request\":", dn_db_text(db, 8));
    dn_text_json(body, ",\"progress\":", dn_db_text(db, 9));
    dn_text_json(body, ",\"result\":", dn_db_text(db, 10));
    dn_text_json(body, ",\"warnings\":", dn_db_text(db, 11));
    dn_text_json(body, ",\"error\":", dn_db_text(db, 12));
    dn_text_add(body, "}");
}

static void claim_next(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_claim *claim = args;
    /* A limit of 0 stops a paused queue without a walk through its jobs. */
    if (dn_db_first(
            db,
            "UPDATE jobs SET state = " RUNNING ", token = token + 1, attempt = attempt + 1,"
            " home = $1, node = $2, lease_until = $3 + $4, started_at = $3, updated_at = $3,"
            " retry_at = 0"
            " WHERE id = (SELECT id FROM jobs"
            "  WHERE state = " QUEUED " AND kind = $5 AND retry_at <= $3"
            "  ORDER BY priority DESC, id"
            "  LIMIT (SELECT COUNT(*) FROM queue WHERE (paused = 0 OR $5 <> 0) AND NOT EXISTS"
            "   (SELECT 1 FROM nodes WHERE nodes.home = $1 AND draining = 1)) {skip})" TAKEN,
            DN_ARGS(DN_TEXT(claim->home), DN_TEXT(claim->name), DN_INT(db->now_ms),
                    DN_INT(claim->lease_ms), DN_INT(claim->kind))))
        write_taken(db, &request->body);
}

static void adopt(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_claim *claim = args;
    if (dn_db_first(db,
                    "UPDATE jobs SET token = token + 1, losses = losses + 1, home = $1,"
                    " lease_until = $2 + $3 WHERE id = (SELECT id FROM jobs"
                    "  WHERE state = " RUNNING " AND lease_until < $2 LIMIT 1 {skip})" TAKEN,
                    DN_ARGS(DN_TEXT(claim->home), DN_INT(db->now_ms), DN_INT(claim->lease_ms))))
        write_taken(db, &request->body);
}

#define CLAIM_OPERATION(function)                                                                  \
    {                                                                                              \
        function, DN_LANE_WRITE, sizeof(struct dn_claim),                                          \
            {DN_STRING(struct dn_claim, home), DN_STRING(struct dn_claim, name)},                  \
    }

void dn_store_claim(struct dn_store *store, const struct dn_claim *claim, dn_reply_fn *done,
                    void *context)
{
    static const struct dn_operation operation = CLAIM_OPERATION(claim_next);
    dn_store_post(store, &operation, claim, done, context);
}

void dn_store_adopt(struct dn_store *store, const struct dn_claim *claim, dn_reply_fn *done,
                    void *context)
{
    static const struct dn_operation operation = CLAIM_OPERATION(adopt);
    dn_store_post(store, &operation, claim, done, context);
}

#define UPDATE_OPERATION(function)                                                                 \
    {                                                                                              \
        function, DN_LANE_WRITE, sizeof(struct dn_update),                                         \
            {DN_STRING(struct dn_update, id),                                                      \
             DN_STRING(struct dn_update, log),                                                     \
             DN_STRING(struct dn_update, progress),                                                \
             DN_STRING(struct dn_update, result),                                                  \
             DN_STRING(struct dn_update, warnings),                                                \
             DN_STRING(struct dn_update, error),                                                   \
             DN_STRING(struct dn_update, file_name),                                               \
             DN_BYTES(struct dn_update, file_data, file_size)},                                    \
    }

/* Runs a statement that yields a row only to the job's holder. */
static bool as_holder(struct dn_db *db, struct dn_call *request, const char *sql,
                      const struct dn_value *args)
{
    if (dn_db_first(db, sql, args))
        return true;
    dn_fail(&request->reply.error, DN_WRONG_STATE, "this node no longer holds the job");
    return false;
}

static void refuse_as_canceled(struct dn_call *request)
{
    dn_fail(&request->reply.error, DN_CANCELED, "the job was canceled");
}

static void renew(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_update *u = args;
    if (!as_holder(db, request,
                   "UPDATE jobs SET lease_until = $3, progress = COALESCE($4, progress)"
                   " WHERE " HELD " RETURNING cancel",
                   DN_ARGS(DN_TEXT(u->id), DN_INT(u->token), DN_INT(db->now_ms + u->lease_ms),
                           DN_TEXT(u->progress))))
        return;
    if (dn_db_int(db, 0))
        refuse_as_canceled(request);
    dn_job_add_log(db, u->id, u->log);
}

void dn_store_renew(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                    void *context)
{
    static const struct dn_operation operation = UPDATE_OPERATION(renew);
    dn_store_post(store, &operation, update, done, context);
}

static void put_file(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_update *u = args;
    if (as_holder(db, request, "SELECT 1 FROM jobs WHERE " HELD " {lock}",
                  DN_ARGS(DN_TEXT(u->id), DN_INT(u->token))))
        dn_db_change(
            db,
            "INSERT INTO files VALUES ($1, $2, $3)"
            " ON CONFLICT (job_id, name) DO UPDATE SET data = excluded.data",
            DN_ARGS(DN_TEXT(u->id), DN_TEXT(u->file_name), DN_BLOB(u->file_data, u->file_size)));
}

void dn_store_put_file(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                       void *context)
{
    static const struct dn_operation operation = UPDATE_OPERATION(put_file);
    dn_store_post(store, &operation, update, done, context);
}

static void record(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_update *u = args;
    /* A repeat, after a commit whose answer was lost, is not undone by a cancel in between. */
    if (as_holder(
            db, request,
            "UPDATE jobs SET warnings = $4,"
            " result = CASE WHEN cancel = 1 AND result IS NULL THEN NULL ELSE $3 END"
            " WHERE " HELD " RETURNING result",
            DN_ARGS(DN_TEXT(u->id), DN_INT(u->token), DN_TEXT(u->result), DN_TEXT(u->warnings))) &&
        u->result && !dn_db_text(db, 0))
        refuse_as_canceled(request);
}

void dn_store_record(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                     void *context)
{
    static const struct dn_operation operation = UPDATE_OPERATION(record);
    dn_store_post(store, &operation, update, done, context);
}

static bool requeue(struct dn_db *db, const struct dn_update *u)
{
    return dn_db_change(db,
                        "UPDATE jobs SET state = " QUEUED ", updated_at = $3, retry_at = $4,"
                        " failures = failures + $5, suspect = suspect | $6, error = $7,"
                        " started_at = NULL, node = NULL, progress = NULL, result = NULL,"
                        " warnings = NULL WHERE " HELD " AND cancel = 0",
                        DN_ARGS(DN_TEXT(u->id), DN_INT(u->token), DN_INT(db->now_ms),
                                DN_INT(u->delay_ms ? db->now_ms + u->delay_ms : 0),
                                DN_INT(u->charged), DN_INT(u->suspect), DN_TEXT(u->error)));
}

static void settle(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_update *u = args;
    if (u->state == DN_JOB_QUEUED && requeue(db, u)) {
        request->events |= 1U << DN_STORE_WORK;
    } else if (as_holder(db, request,
                         "UPDATE jobs SET state = CASE WHEN cancel = 1 AND $3 <> " SUCCEEDED
                         " THEN " CANCELED " ELSE $3 END, updated_at = $4, finished_at = $4,"
                         " progress = $5, warnings = $6, error = $7 WHERE " HELD " RETURNING 1",
                         DN_ARGS(DN_TEXT(u->id), DN_INT(u->token), DN_INT(u->state),
                                 DN_INT(db->now_ms), DN_TEXT(u->progress), DN_TEXT(u->warnings),
                                 DN_TEXT(u->error)))) {
        dn_job_announce(db, request, u->id);
    }
    if (!request->reply.error.status)
        dn_job_add_log(db, u->id, u->log);
}

void dn_store_settle(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                     void *context)
{
    static const struct dn_operation operation = UPDATE_OPERATION(settle);
    dn_store_post(store, &operation, update, done, context);
}
