/* One job: reading it, changing it, and its log and files. */
#include "store/job.h"

const char *const dn_job_states[] = {"queued", "running", "succeeded", "failed", "canceled", NULL};
const char *const dn_job_kinds[] = {"job", "preview", NULL};

enum {
    LOG_PARTS_KEPT = 256
};

struct dn_job dn_job_read(struct dn_db *db)
{
    struct dn_job job = {.id = dn_db_text(db, 0)};
    int64_t *const numbers[] = {&job.state,       &job.kind,       &job.priority,   &job.attempt,
                                &job.cancel,      &job.created_at, &job.started_at, &job.updated_at,
                                &job.finished_at, &job.retry_at};
    const char **const texts[] = {&job.node,   &job.retry_of, &job.request, &job.progress,
                                  &job.result, &job.warnings, &job.error};
    int column = 1;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        *numbers[i] = dn_db_int(db, column++);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        *texts[i] = dn_db_text(db, column++);
    return job;
}

static void write_progress(struct dn_text *text, const struct dn_job *job)
{
    if (job->progress) {
        dn_text_json(text, ",\"progress\":", job->progress);
        return;
    }
    dn_text_string(text, ",\"progress\":{\"phase\":",
                   job->state == DN_JOB_RUNNING ? "starting" : dn_job_states[job->state]);
    dn_text_add(text, ",\"percent\":0,\"frames_done\":0,\"frames_total\":null,\"fps\":null,"
                      "\"eta_seconds\":null}");
}

void dn_job_write(struct dn_text *text, const struct dn_job *job)
{
    dn_text_string(text, "{\"id\":", job->id);
    dn_text_string(text, ",\"kind\":", dn_job_kinds[job->kind]);
    dn_text_string(text, ",\"state\":", dn_job_states[job->state]);
    dn_text_int(text, ",\"attempt\":", job->attempt);
    dn_text_int(text, ",\"priority\":", job->priority);
    dn_text_bool(text, ",\"cancel_requested\":", job->cancel);
    dn_text_string(text, ",\"node\":", job->node);
    dn_text_string(text, ",\"retry_of\":", job->retry_of);
    dn_text_time(text, ",\"created_at\":", job->created_at);
    dn_text_time(text, ",\"started_at\":", job->started_at);
    dn_text_time(text, ",\"updated_at\":", job->updated_at);
    dn_text_time(text, ",\"finished_at\":", job->finished_at);
    dn_text_time(text, ",\"retry_at\":", job->retry_at);
    const size_t request_size = strlen(job->request);
    if (request_size > 2) {
        dn_text_add(text, ",");
        dn_text_add_bytes(text, job->request + 1, request_size - 2);
    }
    write_progress(text, job);
    dn_text_json(text, ",\"result\":", job->state == DN_JOB_SUCCEEDED ? job->result : NULL);
    dn_text_json(text, ",\"warnings\":", job->warnings ? job->warnings : "[]");
    dn_text_json(text, ",\"error\":", job->state == DN_JOB_FAILED ? job->error : NULL);
    dn_text_json(text, ",\"last_error\":", job->state <= DN_JOB_RUNNING ? job->error : NULL);
    dn_text_add(text, "}");
}

bool dn_job_id_valid(const char *text)
{
    return strspn(text, "0123456789abcdef-") == DN_JOB_ID_SIZE - 1 && !text[DN_JOB_ID_SIZE - 1];
}

static bool find(struct dn_db *db, struct dn_call *request, const char *sql, const char *id)
{
    if (dn_job_id_valid(id) && dn_db_first(db, sql, DN_ARGS(DN_TEXT(id))))
        return true;
    dn_fail(&request->reply.error, DN_JOB_NOT_FOUND, "no job has the id \"%.64s\"", id);
    return false;
}

bool dn_job_reply(struct dn_db *db, struct dn_call *request, const char *id)
{
    if (!find(db, request, "SELECT " DN_JOB_COLUMNS " FROM jobs WHERE id = $1", id))
        return false;
    const struct dn_job job = dn_job_read(db);
    dn_job_write(&request->body, &job);
    return true;
}

int dn_job_state(struct dn_db *db, struct dn_call *request, const char *id)
{
    const char *sql = db->read_only ? "SELECT state FROM jobs WHERE id = $1"
                                    : "SELECT state FROM jobs WHERE id = $1 {lock}";
    return find(db, request, sql, id) ? (int)dn_db_int(db, 0) : -1;
}

static void get(struct dn_session *session, struct dn_call *request, const void *args)
{
    const struct dn_target *job = args;
    dn_job_reply(&session->db, request, job->id);
}

void dn_store_get(struct dn_store *store, const char *id, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(get, DN_LANE_READ);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id}, done, context);
}

static void cancel(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const char *id = ((const struct dn_target *)args)->id;
    const int state = dn_job_state(db, request, id);
    if (state == DN_JOB_SUCCEEDED || state == DN_JOB_FAILED) {
        dn_fail(&request->reply.error, DN_WRONG_STATE, "the job has already %s",
                dn_job_states[state]);
        return;
    }
    if (state == DN_JOB_QUEUED) {
        dn_db_change(db,
                     "UPDATE jobs SET state = " CANCELED ", cancel = 1, retry_at = 0,"
                     " updated_at = $2, finished_at = $2 WHERE id = $1",
                     DN_ARGS(DN_TEXT(id), DN_INT(db->now_ms)));
        dn_job_announce(db, request, id);
    } else if (state == DN_JOB_RUNNING) {
        dn_db_change(db, "UPDATE jobs SET cancel = 1, updated_at = $2 WHERE id = $1 AND cancel = 0",
                     DN_ARGS(DN_TEXT(id), DN_INT(db->now_ms)));
        request->events |= 1U << DN_STORE_CANCEL;
    }
    dn_job_reply(db, request, id);
}

void dn_store_cancel(struct dn_store *store, const char *id, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(cancel, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id}, done, context);
}

static void set_priority(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_target *job = args;
    const int state = dn_job_state(db, request, job->id);
    if (state > DN_JOB_RUNNING) {
        dn_fail(&request->reply.error, DN_WRONG_STATE,
                "the job is finished (%s), so its priority cannot change", dn_job_states[state]);
    } else if (state >= 0) {
        dn_db_change(db, "UPDATE jobs SET priority = $2, updated_at = $3 WHERE id = $1",
                     DN_ARGS(DN_TEXT(job->id), DN_INT(job->number), DN_INT(db->now_ms)));
        dn_job_reply(db, request, job->id);
    }
}

void dn_store_set_priority(struct dn_store *store, const char *id, int priority, dn_reply_fn *done,
                           void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(set_priority, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id, .number = priority}, done,
                         context);
}

static void delete_job(struct dn_session *session, struct dn_call *request, const void *args)
{
    const char *id = ((const struct dn_target *)args)->id;
    const int state = dn_job_state(&session->db, request, id);
    if (state > DN_JOB_RUNNING)
        dn_db_change(&session->db, "DELETE FROM jobs WHERE id = $1", DN_ARGS(DN_TEXT(id)));
    else if (state >= 0)
        dn_fail(&request->reply.error, DN_WRONG_STATE, "the job is %s; cancel it first",
                dn_job_states[state]);
}

void dn_store_delete(struct dn_store *store, const char *id, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(delete_job, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id}, done, context);
}

void dn_job_add_log(struct dn_db *db, const char *id, const char *lines)
{
    if (!lines)
        return;
    const int64_t part =
        dn_db_scalar(db, "SELECT MAX(part) FROM logs WHERE job_id = $1", DN_ARGS(DN_TEXT(id))) + 1;
    dn_db_change(db, "INSERT INTO logs VALUES ($1, $2, $3)",
                 DN_ARGS(DN_TEXT(id), DN_INT(part), DN_TEXT(lines)));
    if (part > LOG_PARTS_KEPT)
        dn_db_change(db, "DELETE FROM logs WHERE job_id = $1 AND part = $2",
                     DN_ARGS(DN_TEXT(id), DN_INT(part - LOG_PARTS_KEPT)));
}

static void read_log(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const char *id = ((const struct dn_target *)args)->id;
    if (dn_job_state(db, request, id) < 0)
        return;
    dn_text_add(&request->body, "");
    for (bool row = dn_db_first(db, "SELECT lines FROM logs WHERE job_id = $1 ORDER BY part",
                                DN_ARGS(DN_TEXT(id)));
         row; row = dn_db_next(db))
        dn_text_add(&request->body, dn_db_text(db, 0));
}

void dn_store_log(struct dn_store *store, const char *id, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(read_log, DN_LANE_READ);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id}, done, context);
}

static void read_file(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_target *file = args;
    const int state = dn_job_state(db, request, file->id);
    if (state < 0)
        return;
    if (dn_db_first(db, "SELECT data FROM files WHERE job_id = $1 AND name = $2",
                    DN_ARGS(DN_TEXT(file->id), DN_TEXT(file->name)))) {
        size_t size;
        const char *data = dn_db_blob(db, 0, &size);
        dn_text_add_bytes(&request->body, data ? data : "", size);
    } else if (state <= DN_JOB_RUNNING) {
        dn_fail(&request->reply.error, DN_WRONG_STATE, "the job is %s, and has no %s yet",
                dn_job_states[state], file->name);
    } else {
        dn_fail(&request->reply.error, DN_JOB_NOT_FOUND, "the job made no %s", file->name);
    }
}

void dn_store_file(struct dn_store *store, const char *id, const char *name, dn_reply_fn *done,
                   void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(read_file, DN_LANE_SCAN);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id, .name = name}, done,
                         context);
}
