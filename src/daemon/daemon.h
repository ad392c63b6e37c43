/* One node: its store, its workers and the scheduler between them. All on the loop's thread. */
#ifndef DN_DAEMON_DAEMON_H
#define DN_DAEMON_DAEMON_H

#include <jansson.h>

#include "daemon/settings.h"
#include "store/store.h"

struct dn_daemon;

/* Opens the store, finds the devices and starts their workers. settings must outlive it. */
enum dn_status dn_daemon_open(struct dn_daemon **out, uv_loop_t *loop,
                              const struct dn_settings *settings, struct dn_error *err);

/* Starts no more jobs, gives the running ones drain_seconds, requeues the rest without charge, and
 * calls uv_stop. A second call cuts the wait short. */
void dn_daemon_drain(struct dn_daemon *daemon);

/* Runs the callback of every plan and store request made so far; later ones get DN_SHUTTING_DOWN.
 */
void dn_daemon_stop(struct dn_daemon *daemon);

/* Stops the daemon; the loop must then run until it is empty. */
void dn_daemon_close(struct dn_daemon *daemon);

struct dn_store *dn_daemon_store(const struct dn_daemon *daemon);
const char *dn_daemon_node_name(const struct dn_daemon *daemon);

/* True from dn_daemon_drain on: new jobs should get DN_SHUTTING_DOWN. */
bool dn_daemon_draining(const struct dn_daemon *daemon);

/* False when the store's writer has not answered for a minute, not even with an error. */
bool dn_daemon_responsive(const struct dn_daemon *daemon);

/* Fails with DN_SHUTTING_DOWN, DN_STORE_UNAVAILABLE, or DN_NOT_READY when the node has devices and
 * none is in service. */
enum dn_status dn_daemon_ready(const struct dn_daemon *daemon, struct dn_error *err);

/* A new array of {"name", "description", "memory_bytes", "state", "streams", "jobs_running",
 * "restarts", "error": text or null}. state is "starting", "ready" or "out_of_service". */
json_t *dn_daemon_devices(const struct dn_daemon *daemon);

/* A new reference to the array of values that work for "encode.codec". */
json_t *dn_daemon_encoders(const struct dn_daemon *daemon);

/* What this node has done since it started. */
struct dn_daemon_totals {
    int64_t attempts[DN_STATUS_COUNT]; /* by how they ended; DN_OK counts the successes */
    int64_t frames;
    double busy_seconds; /* summed over attempts */
};

const struct dn_daemon_totals *dn_daemon_totals(const struct dn_daemon *daemon);

/* Probes a request, the text that dn_store_submit takes, in a process of its own. Replies, under
 * the store's rules, with {"plan": {...}, "warnings": [...]} or the refusal. */
void dn_daemon_plan(struct dn_daemon *daemon, const char *request, dn_reply_fn *done,
                    void *context);

#endif
