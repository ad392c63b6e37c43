/* New jobs. Unique indexes decide who gets a key or an output, so racing nodes cannot both win. */
#include <gnutls/crypto.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/job.h"

enum {
    OUTPUT_KEY_MAX = 1024, /* PostgreSQL cannot index much more than 2,700 bytes */
    RECOUNT_MS = 1000
};

struct new_job {
    struct dn_submission submission;
    size_t output_key_size;
    const char *retry_of;
    struct dn_error refusal;
};

/* A version 7 UUID. Its twelve bits after the time count up, so ids sort in order of arrival. */
static void make_id(struct dn_session *session, char id[DN_JOB_ID_SIZE])
{
    uint64_t stamp = (uint64_t)session->db.now_ms << 12, random = 0;
    if (stamp <= session->last_id_stamp)
        stamp = session->last_id_stamp + 1;
    session->last_id_stamp = stamp;
    gnutls_rnd(GNUTLS_RND_NONCE, &random, sizeof random);
    snprintf(id, DN_JOB_ID_SIZE, "%08x-%04x-7%03x-%04x-%012llx", (unsigned)(stamp >> 28),
             (unsigned)(stamp >> 12 & 0xffff), (unsigned)(stamp & 0xfff),
             (unsigned)(0x8000 | random >> 50), (unsigned long long)(random & 0xffffffffffff));
}

/* Counting takes milliseconds, so it is done only when the running total could be wrong. */
static bool has_room(struct dn_session *session)
{
    struct dn_db *db = &session->db;
    const bool stale = !session->counted_at_ms ||
                       (db->driver->shared && db->now_ms - session->counted_at_ms > RECOUNT_MS);
    const bool full = session->unfinished >= session->max_queued;
    if (stale || (full && session->may_have_fewer)) {
        session->may_have_fewer = false;
        session->unfinished = dn_db_scalar(
            db, "SELECT COUNT(*) FROM jobs WHERE state IN (" QUEUED ", " RUNNING ")", DN_NO_ARGS);
        session->counted_at_ms = db->now_ms;
    }
    return session->unfinished < session->max_queued;
}

/* The order of keys in metadata does not make a request another one. */
static bool same_request(const char *a, const char *b)
{
    if (!strcmp(a, b))
        return true;
    json_t *first = json_loads(a, 0, NULL), *second = json_loads(b, 0, NULL);
    const bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

/* Answers the request if its key has been used before. */
static bool replay(struct dn_db *db, struct dn_call *request, const struct dn_submission *s)
{
    if (!s->idempotency_key ||
        !dn_db_first(
            db, "SELECT id, kind, first_priority, request FROM jobs WHERE idempotency_key = $1",
            DN_ARGS(DN_TEXT(s->idempotency_key))))
        return false;
    struct dn_reply *reply = &request->reply;
    snprintf(reply->id, sizeof reply->id, "%s", dn_db_text(db, 0));
    if (dn_db_int(db, 1) == s->kind && dn_db_int(db, 2) == s->priority &&
        same_request(dn_db_text(db, 3), s->request))
        reply->replayed = dn_job_reply(db, request, reply->id);
    else
        dn_fail(&reply->error, DN_IDEMPOTENCY_MISMATCH,
                "this Idempotency-Key was used for job %s, whose request differs", reply->id);
    return true;
}

static bool insert(struct dn_session *session, struct dn_call *request, const struct new_job *entry)
{
    struct dn_db *db = &session->db;
    const struct dn_submission *s = &entry->submission;
    make_id(session, request->reply.id);
    if (!dn_db_change(
            db,
            "INSERT INTO jobs (id, kind, priority, first_priority, created_at, updated_at,"
            " output_key, external_id, idempotency_key, retry_of, request)"
            " VALUES ($1, $2, $3, $3, $4, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
            DN_ARGS(DN_TEXT(request->reply.id), DN_INT(s->kind), DN_INT(s->priority),
                    DN_INT(db->now_ms), DN_BLOB(s->output_key, entry->output_key_size),
                    DN_TEXT(s->external_id), DN_TEXT(s->idempotency_key), DN_TEXT(entry->retry_of),
                    DN_TEXT(s->request))))
        return false;
    session->unfinished++;
    request->events |= 1U << DN_STORE_WORK;
    dn_job_write(&request->body, &(struct dn_job){.id = request->reply.id,
                                                  .kind = s->kind,
                                                  .priority = s->priority,
                                                  .created_at = db->now_ms,
                                                  .updated_at = db->now_ms,
                                                  .retry_of = entry->retry_of,
                                                  .request = s->request});
    return true;
}

static void refuse_output(struct dn_db *db, const struct new_job *entry, struct dn_error *err)
{
    const bool found =
        dn_db_first(db, "SELECT id FROM jobs WHERE output_key = $1 AND " UNFINISHED,
                    DN_ARGS(DN_BLOB(entry->submission.output_key, entry->output_key_size)));
    dn_fail(err, DN_OUTPUT_IN_USE, "%s%s writes this output; wait for it or cancel it",
            found ? "job " : "another job", found ? dn_db_text(db, 0) : "");
    dn_blame(err, "/output");
}

static void submit(struct dn_session *session, struct dn_call *request, const void *args)
{
    const struct new_job *entry = args;
    struct dn_error *err = &request->reply.error;
    const bool room = !entry->refusal.status && has_room(session);
    if ((room && insert(session, request, entry)) ||
        replay(&session->db, request, &entry->submission))
        return;
    if (entry->refusal.status)
        *err = entry->refusal;
    else if (room)
        refuse_output(&session->db, entry, err);
    else
        dn_fail(err, DN_QUEUE_FULL, "the queue holds its limit of %d unfinished jobs",
                session->max_queued);
}

void dn_store_submit(struct dn_store *store, const struct dn_submission *submission,
                     dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = {
        submit,
        DN_LANE_WRITE,
        sizeof(struct new_job),
        {DN_STRING(struct new_job, submission.request),
         DN_STRING(struct new_job, submission.external_id),
         DN_STRING(struct new_job, submission.idempotency_key),
         DN_BYTES(struct new_job, submission.output_key, output_key_size)},
    };
    struct new_job entry = {.submission = *submission};
    entry.submission.refusal = NULL;
    if (submission->refusal && submission->refusal->status)
        entry.refusal = *submission->refusal;
    if (entry.refusal.status || !submission->output_key)
        entry.submission.output_key = NULL;
    else
        entry.output_key_size = strlen(submission->output_key);
    if (submission->external_id && !*submission->external_id)
        entry.submission.external_id = NULL;

    char digest[32];
    if (entry.output_key_size > OUTPUT_KEY_MAX) {
        gnutls_hash_fast(GNUTLS_DIG_SHA256, submission->output_key, entry.output_key_size, digest);
        entry.submission.output_key = digest;
        entry.output_key_size = sizeof digest;
    }
    dn_store_post(store, &operation, &entry, done, context);
}

static void submit_again(struct dn_session *session, struct dn_call *request, const char *id)
{
    struct dn_db *db = &session->db;
    if (!dn_db_first(
            db, "SELECT kind, priority, request, external_id, output_key FROM jobs WHERE id = $1",
            DN_ARGS(DN_TEXT(id))))
        return;
    struct new_job entry = {.retry_of = id};
    struct dn_text text = {0}, external_id = {0}, key = {0};
    const char *stored_key = dn_db_blob(db, 4, &entry.output_key_size);
    dn_text_add(&text, dn_db_text(db, 2));
    if (dn_db_text(db, 3))
        dn_text_add(&external_id, dn_db_text(db, 3));
    if (stored_key)
        dn_text_add_bytes(&key, stored_key, entry.output_key_size);
    entry.submission = (struct dn_submission){.kind = (enum dn_job_kind)dn_db_int(db, 0),
                                              .priority = (int)dn_db_int(db, 1),
                                              .request = text.data,
                                              .external_id = external_id.data,
                                              .output_key = key.data};
    if (text.failed || external_id.failed || key.failed)
        request->body.failed = true;
    else
        submit(session, request, &entry);
    dn_text_clear(&text);
    dn_text_clear(&external_id);
    dn_text_clear(&key);
}

static void retry(struct dn_session *session, struct dn_call *request, const void *args)
{
    const char *id = ((const struct dn_target *)args)->id;
    const int state = dn_job_state(&session->db, request, id);
    if (state == DN_JOB_FAILED || state == DN_JOB_CANCELED)
        submit_again(session, request, id);
    else if (state >= 0)
        dn_fail(&request->reply.error, DN_WRONG_STATE,
                "the job's state is %s; only a failed or canceled job can be retried",
                dn_job_states[state]);
}

void dn_store_retry(struct dn_store *store, const char *id, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(retry, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.id = id}, done, context);
}
