/* A node's life: starting, the tick that drives everything periodic, draining and closing. */
#include <gnutls/crypto.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/node.h"
#include "job/json.h"

enum {
    REPORT_SECONDS_MAX = 5,
    UNREADY_TICKS = 3 * DN_TICKS_PER_SECOND,
    UNRESPONSIVE_TICKS = 60 * DN_TICKS_PER_SECOND,
    /* For jobs to stop and be requeued. The next start recovers any that are not. */
    EXIT_LIMIT_TICKS = 10 * DN_TICKS_PER_SECOND,
    PRUNE_TICKS = 10 * DN_TICKS_PER_SECOND,
    KEEP_PREVIEWS_MS = 3600 * 1000,
    DAY_MS = 24 * 3600 * 1000
};

static void on_reported(void *context, struct dn_reply *reply)
{
    struct dn_daemon *daemon = context;
    daemon->reporting = false;
    daemon->store_failing = reply->error.status;
    daemon->report_wanted |= daemon->store_failing;
    daemon->joined |= !daemon->store_failing;
    if (!daemon->store_failing)
        dn_scheduler_run(daemon);
}

static void report(struct dn_daemon *daemon, enum dn_presence presence)
{
    struct dn_text urls = {0};
    for (int i = 0; i < daemon->settings->webhook_count; i++) {
        dn_text_add(&urls, daemon->settings->webhook_url[i]);
        dn_text_add(&urls, "\n");
    }
    json_t *devices = dn_daemon_devices(daemon);
    char *text = json_dumps(devices, DN_JSON_COMPACT);
    daemon->reporting = true;
    daemon->report_wanted = false;
    daemon->reported_tick = daemon->ticks;
    dn_store_report(daemon->store,
                    &(struct dn_node_report){daemon->home, daemon->name, text, urls.data,
                                             dn_lease_ms(daemon), presence, !daemon->joined},
                    on_reported, daemon);
    free(text);
    json_decref(devices);
    dn_text_clear(&urls);
}

static void prune(struct dn_daemon *daemon);

static void on_pruned(void *context, struct dn_reply *reply)
{
    struct dn_daemon *daemon = context;
    daemon->pruning = false;
    if (reply->body && !daemon->draining)
        prune(daemon);
}

static void prune(struct dn_daemon *daemon)
{
    const struct dn_settings *settings = daemon->settings;
    const struct dn_retention retention = {(int64_t)(settings->keep_days * DAY_MS),
                                           (int64_t)(settings->keep_failed_days * DAY_MS),
                                           KEEP_PREVIEWS_MS};
    daemon->pruning = true;
    dn_store_prune(daemon->store, &retention, on_pruned, daemon);
}

void dn_daemon_check_drained(struct dn_daemon *daemon)
{
    if (!daemon->draining || !dn_scheduler_idle(daemon))
        return;
    for (int i = 0; i < daemon->station_count; i++)
        dn_station_close(&daemon->stations[i], false);
    if (daemon->exit_tick > daemon->ticks + EXIT_LIMIT_TICKS)
        daemon->exit_tick = daemon->ticks + EXIT_LIMIT_TICKS;
    if (LIST_EMPTY(&daemon->children.list))
        uv_stop(daemon->loop);
}

static void drain(struct dn_daemon *daemon)
{
    const bool late = daemon->ticks >= daemon->requeue_tick;
    for (struct dn_attempt *a = TAILQ_FIRST(&daemon->attempts), *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        if (late || a->step == DN_STEP_WAIT)
            dn_attempt_stop(a, DN_SHUTTING_DOWN, "the node is shutting down");
    }
    dn_daemon_check_drained(daemon);
    if (daemon->ticks >= daemon->exit_tick)
        uv_stop(daemon->loop);
}

void dn_daemon_drain(struct dn_daemon *daemon)
{
    const double seconds = daemon->draining ? 0 : daemon->settings->drain_seconds;
    if (!daemon->draining && !TAILQ_EMPTY(&daemon->attempts))
        dn_log(DN_LOG_INFO, NULL,
               "draining: running jobs have %g seconds; a second signal requeues them now",
               seconds);
    daemon->draining = daemon->report_wanted = true;
    daemon->requeue_tick = daemon->ticks + (int64_t)ceil(seconds * DN_TICKS_PER_SECOND);
    daemon->exit_tick = daemon->requeue_tick + EXIT_LIMIT_TICKS;
    drain(daemon);
}

static void on_child_reaped(void *context)
{
    dn_daemon_check_drained(context);
}

static void tick(uv_timer_t *timer)
{
    struct dn_daemon *daemon = timer->data;
    daemon->ticks++;
    for (struct dn_attempt *a = TAILQ_FIRST(&daemon->attempts), *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        dn_attempt_tick(a);
    }
    for (int i = 0; i < daemon->station_count; i++)
        dn_station_tick(&daemon->stations[i]);
    dn_plans_tick(daemon);
    dn_scheduler_tick(daemon);

    const double report_seconds = fmin(daemon->settings->lease_seconds / 3, REPORT_SECONDS_MAX);
    if ((double)(daemon->ticks - daemon->reported_tick) >= report_seconds * DN_TICKS_PER_SECOND)
        daemon->report_wanted = true;
    if (daemon->report_wanted && !daemon->reporting)
        report(daemon, daemon->draining ? DN_NODE_LEAVING : DN_NODE_ACTIVE);
    if (daemon->draining)
        drain(daemon);
    else if (daemon->ticks % PRUNE_TICKS == 1 && !daemon->pruning)
        prune(daemon);
}

/* The lock on the state folder makes host and folder name one running daemon, but for clones of a
 * machine, which only node_name tells apart. A SQLite queue has one node, whatever it is called. */
static enum dn_status name_node(struct dn_daemon *daemon, struct dn_error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *name = daemon->settings->node_name;
    snprintf(daemon->name, sizeof daemon->name, "%s", *name ? name : host);
    if (!dn_node_name_valid(daemon->name))
        return dn_fail(
            err, DN_INVALID_FIELD,
            "the node's name is \"%s\"; set node_name to letters, digits, '.', '-' and '_'",
            daemon->name);
    uint64_t digest[4];
    gnutls_hash_fast(GNUTLS_DIG_SHA256, daemon->state.path, strlen(daemon->state.path), digest);
    if (*daemon->settings->database)
        snprintf(daemon->home, sizeof daemon->home, "%s:%s:%016llx", host, name,
                 (unsigned long long)digest[0]);
    return DN_OK;
}

static enum dn_status open_store(struct dn_daemon *daemon, struct dn_error *err)
{
    const struct dn_settings *settings = daemon->settings;
    if (*settings->database && !dn_store_is_url(settings->database))
        return dn_fail(err, DN_INVALID_FIELD,
                       "database must start with postgresql://; leave it out for SQLite, which "
                       "lives in state_dir");
    char file[DN_PATH_MAX + 16];
    snprintf(file, sizeof file, "%s/queue.db", daemon->state.path);
    const struct dn_store_config config = {*settings->database ? settings->database : file,
                                           settings->max_queued};
    return dn_store_open(&daemon->store, daemon->loop, &config, err);
}

static enum dn_status start(struct dn_daemon *daemon, struct dn_error *err)
{
    if (dn_state_open(&daemon->state, daemon->settings->state_dir, err) || name_node(daemon, err) ||
        open_store(daemon, err))
        return err->status;
    daemon->children = (struct dn_children){.loop = daemon->loop,
                                            .roots = &daemon->settings->roots,
                                            .lock_fd = daemon->state.workers_lock_fd,
                                            .reaped = on_child_reaped,
                                            .context = daemon};
    if (dn_survey(daemon, err))
        return err->status;
    dn_stations_start(daemon);
    dn_scheduler_open(daemon);
    report(daemon, DN_NODE_ACTIVE);
    uv_timer_start(&daemon->timer, tick, 0, 1000 / DN_TICKS_PER_SECOND);
    return DN_OK;
}

enum dn_status dn_daemon_open(struct dn_daemon **out, uv_loop_t *loop,
                              const struct dn_settings *settings, struct dn_error *err)
{
    struct dn_daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon)
        return dn_fail(err, DN_OUT_OF_MEMORY, "there is no memory for the daemon");
    daemon->loop = loop;
    daemon->settings = settings;
    TAILQ_INIT(&daemon->attempts);
    TAILQ_INIT(&daemon->plans);
    uv_timer_init(loop, &daemon->timer);
    daemon->timer.data = daemon;
    if (start(daemon, err)) {
        dn_daemon_close(daemon);
        return err->status;
    }
    *out = daemon;
    return DN_OK;
}

void dn_daemon_stop(struct dn_daemon *daemon)
{
    if (!daemon || daemon->stopped)
        return;
    daemon->stopped = daemon->draining = true;
    uv_timer_stop(&daemon->timer);
    dn_plans_stop(daemon);
    for (int i = 0; i < daemon->station_count; i++)
        dn_station_close(&daemon->stations[i], true);
    dn_children_close(&daemon->children);
    for (struct dn_attempt *a = TAILQ_FIRST(&daemon->attempts), *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        dn_attempt_close(a);
    }
    if (daemon->reporting || daemon->joined)
        report(daemon, DN_NODE_STOPPED);
    if (daemon->store)
        dn_store_stop(daemon->store);
}

static void free_daemon(uv_handle_t *timer)
{
    struct dn_daemon *daemon = timer->data;
    dn_state_close(&daemon->state);
    json_decref(daemon->encoders);
    free(daemon);
}

void dn_daemon_close(struct dn_daemon *daemon)
{
    if (!daemon)
        return;
    dn_daemon_stop(daemon);
    dn_store_close(daemon->store);
    uv_close((uv_handle_t *)&daemon->timer, free_daemon);
}

struct dn_store *dn_daemon_store(const struct dn_daemon *daemon)
{
    return daemon->store;
}

const char *dn_daemon_node_name(const struct dn_daemon *daemon)
{
    return daemon->name;
}

bool dn_daemon_draining(const struct dn_daemon *daemon)
{
    return daemon->draining;
}

static int64_t ticks_unanswered(const struct dn_daemon *daemon)
{
    return daemon->reporting ? daemon->ticks - daemon->reported_tick : 0;
}

bool dn_daemon_responsive(const struct dn_daemon *daemon)
{
    return ticks_unanswered(daemon) < UNRESPONSIVE_TICKS;
}

enum dn_status dn_daemon_ready(const struct dn_daemon *daemon, struct dn_error *err)
{
    if (daemon->draining)
        return dn_fail(err, DN_SHUTTING_DOWN, "the daemon is shutting down");
    if (daemon->store_failing || !daemon->joined || ticks_unanswered(daemon) > UNREADY_TICKS)
        return dn_fail(err, DN_STORE_UNAVAILABLE, "the queue's database cannot be reached");
    /* A worker that is only being replaced leaves its device in service. */
    for (int i = 0; i < daemon->station_count; i++) {
        if (daemon->stations[i].streams && !daemon->stations[i].out_of_service)
            return DN_OK;
    }
    if (!daemon->station_count)
        return DN_OK;
    const struct dn_station *first = &daemon->stations[0];
    return dn_fail(err, DN_NOT_READY, "no device is in service; %s: %.900s", first->name,
                   first->error.status ? first->error.message : "it is starting");
}

json_t *dn_daemon_devices(const struct dn_daemon *daemon)
{
    json_t *devices = json_array();
    for (int i = 0; i < daemon->station_count; i++) {
        const struct dn_station *s = &daemon->stations[i];
        const char *state = s->out_of_service     ? "out_of_service"
                            : dn_station_ready(s) ? "ready"
                                                  : "starting";
        int running = 0;
        const struct dn_attempt *attempt;
        TAILQ_FOREACH (attempt, &daemon->attempts, link)
            running += attempt->station == s;
        json_array_append_new(
            devices, json_pack("{s:s, s:o, s:I, s:s, s:i, s:i, s:i, s:o}", "name", s->name,
                               "description", dn_json_text(s->description), "memory_bytes",
                               (json_int_t)s->memory_bytes, "state", state, "streams", s->streams,
                               "jobs_running", running, "restarts", s->restarts, "error",
                               dn_json_text(s->error.status ? s->error.message : NULL)));
    }
    return devices;
}

json_t *dn_daemon_encoders(const struct dn_daemon *daemon)
{
    return json_incref(daemon->encoders);
}

const struct dn_daemon_totals *dn_daemon_totals(const struct dn_daemon *daemon)
{
    return &daemon->totals;
}
