/* The queue, as a node that runs jobs sees it. The rules of store.h hold here too.
 *
 * A running job has one holder, known by a token that only rises. A write under an older token is
 * refused with DN_WRONG_STATE. A job whose lease runs out is adopted, not requeued: the adopter
 * finishes its publication or removes its temporary file, and then settles it. So a queued job
 * never has a file on disk. */
#ifndef DN_STORE_LEASE_H
#define DN_STORE_LEASE_H

#include "store/store.h"

/* Whether other nodes may use the same queue. */
bool dn_store_shared(const struct dn_store *store);

/* Letters, digits, '.', '-' and '_', so that a name stands in a URL as it is. */
bool dn_node_name_valid(const char *name);

enum dn_presence {
    DN_NODE_ACTIVE,
    DN_NODE_LEAVING,
    DN_NODE_STOPPED
};

struct dn_node_report {
    const char *home; /* the same after a restart, and unlike that of any other running node */
    const char *name;
    const char *devices;      /* a JSON array */
    const char *webhook_urls; /* each followed by a newline; may be NULL */
    int64_t lease_ms;
    enum dn_presence presence;
    bool first; /* the node has just started, so the leases of its last life are void */
};

/* Says that the node is alive. */
void dn_store_report(struct dn_store *store, const struct dn_node_report *report, dn_reply_fn *done,
                     void *context);

struct dn_claim {
    const char *home, *name; /* the node's */
    int64_t lease_ms;
    enum dn_job_kind kind; /* not used in adopting */
};

/* Each replies with no body when there is no job to take, or else with {"id", "kind", "token",
 * "attempt", "failures", "losses", "suspect", "cancel", "request", "progress", "result",
 * "warnings", "error"}. "result" is not null when the output is being published. */
void dn_store_claim(struct dn_store *store, const struct dn_claim *claim, dn_reply_fn *done,
                    void *context);
void dn_store_adopt(struct dn_store *store, const struct dn_claim *claim, dn_reply_fn *done,
                    void *context);

/* A holder's write. Each request below reads id, token and the fields that it names. Texts are
 * JSON, apart from log and file_name, and may be NULL. */
struct dn_update {
    const char *id;
    int64_t token;
    const char *log; /* whole lines to add */
    const char *progress, *result, *warnings, *error;
    int64_t lease_ms;
    enum dn_job_state state;
    int64_t delay_ms; /* before a requeued job may start */
    bool charged;     /* counts as one of the job's failures */
    bool suspect;     /* from now on the job runs in a process of its own */
    const char *file_name, *file_data;
    size_t file_size;
};

/* Extends the lease by lease_ms, and stores progress and log. Fails with DN_CANCELED, having done
 * so, when the job should stop. */
void dn_store_renew(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                    void *context);

/* Stores file_size bytes of file_data under file_name. They are removed with the job. */
void dn_store_put_file(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                       void *context);

/* Stores result and warnings, which commits the job to publishing its output; fails with
 * DN_CANCELED if a cancel came first. A result of NULL takes the commitment back. */
void dn_store_record(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                     void *context);

/* Ends the lease and leaves the job in state, with progress, warnings, error, log, delay_ms,
 * charged and suspect. A job that was asked to cancel is canceled unless it succeeded. */
void dn_store_settle(struct dn_store *store, const struct dn_update *update, dn_reply_fn *done,
                     void *context);

struct dn_retention {
    int64_t keep_ms, keep_failed_ms, keep_previews_ms;
};

/* Removes one small batch of what has expired. Replies with a body if there may be more. */
void dn_store_prune(struct dn_store *store, const struct dn_retention *retention, dn_reply_fn *done,
                    void *context);

#endif
