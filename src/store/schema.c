/* The tables. A change is a new step at the end; a released step is never edited.
 * Times are milliseconds since 1970 by the database's clock. */
#include "store/call.h"

const char *const dn_schema_steps[] = {
    "CREATE TABLE jobs ("
    " id {key} PRIMARY KEY,"
    " state BIGINT NOT NULL DEFAULT " QUEUED ","
    " kind BIGINT NOT NULL,"
    " priority BIGINT NOT NULL,"
    " first_priority BIGINT NOT NULL," /* as submitted, which is what a replayed key must match */
    " created_at BIGINT NOT NULL,"
    " updated_at BIGINT NOT NULL,"
    " started_at BIGINT,"
    " finished_at BIGINT,"
    " retry_at BIGINT NOT NULL DEFAULT 0,"
    " attempt BIGINT NOT NULL DEFAULT 0,"  /* rises with each run, and names its temporary file */
    " token BIGINT NOT NULL DEFAULT 0,"    /* rises with each holder */
    " failures BIGINT NOT NULL DEFAULT 0," /* attempts that were charged to the job */
    " losses BIGINT NOT NULL DEFAULT 0,"   /* attempts whose node vanished */
    " suspect BIGINT NOT NULL DEFAULT 0,"
    " cancel BIGINT NOT NULL DEFAULT 0,"
    " lease_until BIGINT,"
    " home {key},"
    " node TEXT,"
    " output_key {blob},"
    " external_id {key},"
    " idempotency_key {key},"
    " retry_of TEXT,"
    " request TEXT NOT NULL,"
    " progress TEXT,"
    " result TEXT," /* on a running job, it records that the output is being published */
    " warnings TEXT,"
    " error TEXT);"
    /* Progress and leases are in no index, so that renewals stay cheap. */
    "CREATE INDEX jobs_next ON jobs (state, kind, priority DESC, id) WHERE state = " QUEUED ";"
    "CREATE INDEX jobs_by_id ON jobs (state, kind, id);"
    "CREATE INDEX jobs_by_update ON jobs (state, kind, updated_at, id);"
    "CREATE INDEX jobs_by_external_id ON jobs (external_id, state, kind, id)"
    " WHERE external_id IS NOT NULL;"
    "CREATE INDEX jobs_by_external_update ON jobs (external_id, state, kind, updated_at, id)"
    " WHERE external_id IS NOT NULL;"
    "CREATE UNIQUE INDEX jobs_by_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;"
    "CREATE UNIQUE INDEX jobs_by_output ON jobs (output_key) WHERE " UNFINISHED ";"

    "CREATE TABLE logs ("
    " job_id {key} NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    " part BIGINT NOT NULL,"
    " lines TEXT NOT NULL,"
    " PRIMARY KEY (job_id, part));"

    "CREATE TABLE files ("
    " job_id {key} NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    " name {key} NOT NULL,"
    " data {blob} NOT NULL,"
    " PRIMARY KEY (job_id, name));"

    "CREATE TABLE queue (paused BIGINT NOT NULL);"
    "INSERT INTO queue VALUES (0);"

    "CREATE TABLE nodes ("
    " home {key} PRIMARY KEY,"
    " name {key} NOT NULL,"
    " version TEXT NOT NULL,"
    " devices TEXT NOT NULL,"
    " draining BIGINT NOT NULL DEFAULT 0," /* as an operator asked; it outlasts a restart */
    " presence BIGINT NOT NULL,"
    " started_at BIGINT NOT NULL,"
    " seen_at BIGINT NOT NULL,"
    " lost_at BIGINT NOT NULL);"

    "CREATE TABLE webhook_targets ("
    " home {key} NOT NULL REFERENCES nodes ON DELETE CASCADE,"
    " url {key} NOT NULL,"
    " PRIMARY KEY (home, url));"

    /* A delivery carries its own copy of the job, which may be deleted first. */
    "CREATE TABLE webhooks ("
    " url {key} NOT NULL,"
    " job_id {key} NOT NULL,"
    " state BIGINT NOT NULL,"
    " finished_at BIGINT NOT NULL,"
    " due_at BIGINT NOT NULL,"
    " attempt BIGINT NOT NULL DEFAULT 0,"
    " job TEXT NOT NULL,"
    " PRIMARY KEY (url, job_id));"
    "CREATE INDEX webhooks_due ON webhooks (url, due_at);"
    "CREATE INDEX webhooks_by_age ON webhooks (finished_at)",
    NULL,
};
