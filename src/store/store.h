/* The queue, as clients see it. What a node does to run jobs is in lease.h.
 *
 * Call everything here on the loop's thread. A request copies its arguments and returns at once.
 * Its callback runs exactly once, on that thread, and for a change only after the commit. It runs
 * before the request returns only when memory has run out or the store is stopping. Any request may
 * fail with DN_STORE_UNAVAILABLE, and any that names a job with DN_JOB_NOT_FOUND.
 *
 * A job's JSON holds id, kind, state, attempt, priority, cancel_requested, node, retry_of,
 * created_at, started_at, updated_at, finished_at, retry_at, the request's members, progress,
 * result, warnings, error (once it has failed) and last_error (why an unfinished job's last attempt
 * ended). What has no value is null. Progress does not move updated_at. */
#ifndef DN_STORE_STORE_H
#define DN_STORE_STORE_H

#include <stdint.h>
#include <uv.h>

#include "base/error.h"

enum {
    DN_JOB_ID_SIZE = 37, /* a UUID in lower case, and the terminator */
    DN_PAGE_SIZE_MAX = 1000
};

enum dn_job_state {
    DN_JOB_QUEUED,
    DN_JOB_RUNNING,
    DN_JOB_SUCCEEDED,
    DN_JOB_FAILED,
    DN_JOB_CANCELED,
    DN_JOB_STATE_COUNT
};

/* A preview has a reserved stream in each worker, so it never waits behind jobs. It also runs while
 * the queue is paused, is left out of lists and counts, and sends no webhook. */
enum dn_job_kind {
    DN_KIND_JOB,
    DN_KIND_PREVIEW,
    DN_KIND_COUNT
};

/* Both end with NULL. */
extern const char *const dn_job_states[];
extern const char *const dn_job_kinds[];

struct dn_store;

struct dn_reply {
    struct dn_error error; /* status is DN_OK on success */
    /* From malloc and terminated, or NULL. To keep it, the callback sets this field to NULL. */
    char *body;
    size_t size;
    char id[DN_JOB_ID_SIZE]; /* of the job that submit or retry returns */
    bool replayed;           /* the idempotency key named a job that already existed */
};

typedef void dn_reply_fn(void *context, struct dn_reply *reply);

struct dn_store_config {
    const char *database; /* a PostgreSQL URL, or the path of a SQLite file */
    int max_queued;       /* unfinished jobs, beyond which submissions get DN_QUEUE_FULL */
};

/* Whether database is a PostgreSQL URL. */
bool dn_store_is_url(const char *database);

/* Blocks while it connects and migrates. A PostgreSQL server that is down is no error: requests
 * fail until it is back. */
enum dn_status dn_store_open(struct dn_store **out, uv_loop_t *loop,
                             const struct dn_store_config *config, struct dn_error *err);

/* Runs the callback of every request made so far. Later requests get DN_SHUTTING_DOWN. */
void dn_store_stop(struct dn_store *store);

/* Stops the store; the loop must then run once more to free it. */
void dn_store_close(struct dn_store *store);

struct dn_submission {
    enum dn_job_kind kind;
    const char *request;    /* a JSON object: defaults filled in, with metadata, without priority */
    int priority;           /* higher goes first */
    const char *output_key; /* from dn_paths_check; NULL for a preview */
    const char *external_id;     /* may be NULL or empty */
    const char *idempotency_key; /* may be NULL; valid UTF-8 of at most 255 bytes */
    /* Why the paths were refused, or NULL. A key's earlier job is returned all the same, since its
     * output may exist by now; otherwise the request fails with this. */
    const struct dn_error *refusal;
};

/* Replies with the job, or DN_QUEUE_FULL, DN_OUTPUT_IN_USE or DN_IDEMPOTENCY_MISMATCH. */
void dn_store_submit(struct dn_store *store, const struct dn_submission *submission,
                     dn_reply_fn *done, void *context);

/* Replies with the job. */
void dn_store_get(struct dn_store *store, const char *id, dn_reply_fn *done, void *context);

struct dn_listing {
    unsigned states;          /* a bit for each enum dn_job_state; 0 for all */
    const char *external_id;  /* NULL for any */
    int64_t updated_after_ms; /* -1: newest first; otherwise least recently updated first */
    int page_size;            /* 1 to DN_PAGE_SIZE_MAX */
    const char *page_token;   /* NULL for the first page; a bad one gives DN_INVALID_FIELD */
};

/* Replies with {"jobs": [...], "next_page_token": text or null}. */
void dn_store_list(struct dn_store *store, const struct dn_listing *listing, dn_reply_fn *done,
                   void *context);

/* Replies with the job: canceled if it was queued, and with cancel_requested if it is running.
 * Canceling twice is fine; a job that succeeded or failed gives DN_WRONG_STATE. */
void dn_store_cancel(struct dn_store *store, const char *id, dn_reply_fn *done, void *context);

/* Submits a failed or canceled job's request again, and replies as submit does. */
void dn_store_retry(struct dn_store *store, const char *id, dn_reply_fn *done, void *context);

/* Replies with the job, or DN_WRONG_STATE if it is finished. */
void dn_store_set_priority(struct dn_store *store, const char *id, int priority, dn_reply_fn *done,
                           void *context);

/* Removes a finished job with its log and files. No body; DN_WRONG_STATE if it is unfinished. */
void dn_store_delete(struct dn_store *store, const char *id, dn_reply_fn *done, void *context);

/* Replies with plain UTF-8 text, a line for each message. */
void dn_store_log(struct dn_store *store, const char *id, dn_reply_fn *done, void *context);

/* Replies with the bytes of a file that the job made, such as a preview's picture. A missing file
 * gives DN_WRONG_STATE while the job is unfinished, and then DN_JOB_NOT_FOUND. */
void dn_store_file(struct dn_store *store, const char *id, const char *name, dn_reply_fn *done,
                   void *context);

/* Replies with {"paused": bool}. */
void dn_store_pause(struct dn_store *store, bool paused, dn_reply_fn *done, void *context);

/* Replies with {"paused": bool, "jobs": {"queued": N, ... for each state},
 * "oldest_queued_seconds": N, "webhooks_pending": N}. */
void dn_store_summary(struct dn_store *store, dn_reply_fn *done, void *context);

/* Replies with {"nodes": [{"name", "version", "state", "started_at", "seen_at", "jobs_running",
 * "devices"}]}. state is "active", "draining", "stopped" or "lost"; devices is as in daemon.h. */
void dn_store_nodes(struct dn_store *store, dn_reply_fn *done, void *context);

/* A draining node finishes its jobs and starts none. Replies with the node, or DN_NODE_NOT_FOUND.
 */
void dn_store_drain_node(struct dn_store *store, const char *name, bool draining, dn_reply_fn *done,
                         void *context);

/* The webhook outbox. A job's final state adds, in the same transaction, one delivery for each URL
 * that some node has configured. */

/* Takes up to limit deliveries that are due for url, and hides them from every node for hide_ms.
 * Replies with [{"id": the job's, "attempt": from 1, "state", "finished_at", "job": its JSON as a
 * string}]. */
void dn_store_webhooks_take(struct dn_store *store, const char *url, int limit, int64_t hide_ms,
                            dn_reply_fn *done, void *context);

/* Makes a delivery due again after delay_ms, or removes it if that is negative. done may be NULL.
 */
void dn_store_webhook_settle(struct dn_store *store, const char *url, const char *id,
                             int64_t delay_ms, dn_reply_fn *done, void *context);

enum dn_store_event {
    DN_STORE_WORK,     /* a job may be ready to start */
    DN_STORE_CANCEL,   /* a running job should stop */
    DN_STORE_FINISHED, /* a job reached a final state */
    DN_STORE_EVENT_COUNT
};

/* Sets the one watcher of an event, or none for NULL. Only this node's changes are reported, so a
 * watcher also polls. */
void dn_store_watch(struct dn_store *store, enum dn_store_event event, void (*call)(void *context),
                    void *context);

#endif
