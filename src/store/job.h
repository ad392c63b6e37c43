/* Inside the store: a job's row, and its JSON. */
#ifndef DN_STORE_JOB_H
#define DN_STORE_JOB_H

#include "store/call.h"

/* The columns of struct dn_job, in its order. */
#define DN_JOB_COLUMNS                                                                             \
    "id, state, kind, priority, attempt, cancel, created_at, started_at, updated_at, finished_at," \
    " retry_at, node, retry_of, request, progress, result, warnings, error"

struct dn_job {
    const char *id;
    int64_t state, kind, priority, attempt, cancel;
    int64_t created_at, started_at, updated_at, finished_at, retry_at;
    const char *node, *retry_of, *request, *progress, *result, *warnings, *error;
};

/* Reads the current row; its strings last as long as that does. */
struct dn_job dn_job_read(struct dn_db *db);

void dn_job_write(struct dn_text *text, const struct dn_job *job);

/* Adds the job to the request's body, or refuses the request and returns false. */
bool dn_job_reply(struct dn_db *db, struct dn_call *request, const char *id);

/* Returns the job's state, locking its row if the lane writes, or refuses the request and returns
 * -1. */
int dn_job_state(struct dn_db *db, struct dn_call *request, const char *id);

/* Puts the job, which has just reached a final state, in the webhook outbox. */
void dn_job_announce(struct dn_db *db, struct dn_call *request, const char *id);

/* Adds whole lines to the job's log; NULL adds none. */
void dn_job_add_log(struct dn_db *db, const char *id, const char *lines);

/* Whether text is shaped like a job's id. */
bool dn_job_id_valid(const char *text);

/* A page's token is its last job's id. When pages go by time of update, which *time_ms says by not
 * being negative, that time stands in front and replaces *time_ms. *id points into token. */
bool dn_page_token_read(const char *token, int64_t *time_ms, const char **id);

#endif
