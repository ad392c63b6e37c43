/* Keeps every stream busy: asks the store for jobs, and gives them to stations. */
#include "base/clock.h"
#include "base/pool.h"
#include "daemon/node.h"

enum {
    /* For what no event announces: other nodes' submissions, and retries that fall due. */
    POLL_TICKS = 2
};

static int count_running(const struct dn_daemon *daemon, const struct dn_station *station)
{
    int count = 0;
    const struct dn_attempt *attempt;
    TAILQ_FOREACH (attempt, &daemon->attempts, link)
        count += attempt->step == DN_STEP_RUN && (!station || attempt->station == station);
    return count;
}

static bool has_waiting(const struct dn_station *station, enum dn_job_kind kind)
{
    const struct dn_attempt *attempt;
    TAILQ_FOREACH (attempt, &station->daemon->attempts, link) {
        if (attempt->station == station && attempt->kind == kind && attempt->step == DN_STEP_WAIT)
            return true;
    }
    return false;
}

/* A job keeps its threads to its end, so each gets twice its fair share: the cores then stay busy
 * when some of its neighbours finish. */
static int codec_threads(const struct dn_daemon *daemon)
{
    const int jobs = count_running(daemon, NULL) + 1;
    return jobs <= 2 ? 0 : (2 * dn_core_count() + jobs - 1) / jobs;
}

static void start_waiting(struct dn_daemon *daemon)
{
    for (struct dn_attempt *attempt = TAILQ_FIRST(&daemon->attempts), *next; attempt;
         attempt = next) {
        next = TAILQ_NEXT(attempt, link);
        if (attempt->step == DN_STEP_WAIT && dn_station_ready(attempt->station) &&
            (!attempt->needs_room || !count_running(daemon, attempt->station)))
            dn_attempt_start(attempt, codec_threads(daemon));
    }
}

/* The least busy of those with a free stream. A job that waits for memory keeps later ones out, or
 * it might wait for ever. */
static struct dn_station *choose_station(struct dn_daemon *daemon, enum dn_job_kind kind)
{
    struct dn_station *best = NULL;
    for (struct dn_station *s = daemon->stations; s < daemon->stations + daemon->station_count;
         s++) {
        const int capacity = kind == DN_KIND_PREVIEW ? 1 : s->streams;
        if (dn_station_ready(s) && s->load[kind] < capacity && !has_waiting(s, kind) &&
            (!best || s->load[DN_KIND_JOB] * best->streams < best->load[DN_KIND_JOB] * s->streams))
            best = s;
    }
    return best;
}

static void on_taken(void *context, struct dn_reply *reply)
{
    struct dn_claimer *claimer = context;
    struct dn_daemon *daemon = claimer->daemon;
    struct dn_station *station = claimer->station;
    claimer->in_flight = false;
    if (station)
        station->load[claimer->kind]--;
    if (daemon->stopped)
        return;
    if (reply->error.status) {
        claimer->wanted = !station;
        daemon->report_wanted = true;
        dn_daemon_check_drained(daemon);
        return;
    }
    json_t *job = reply->body ? json_loadb(reply->body, reply->size, 0, NULL) : NULL;
    struct dn_attempt *attempt =
        job ? dn_attempt_open(daemon, station, job, claimer->sent_at) : NULL;
    claimer->wanted |= attempt != NULL;
    if (attempt && !station)
        dn_attempt_recover(attempt);
    else if (attempt && daemon->draining)
        dn_attempt_stop(attempt, DN_SHUTTING_DOWN, "the node is shutting down");
    dn_scheduler_run(daemon);
}

static void take(struct dn_claimer *claimer, struct dn_station *station)
{
    struct dn_daemon *daemon = claimer->daemon;
    const struct dn_claim claim = {daemon->home, daemon->name, dn_lease_ms(daemon), claimer->kind};
    claimer->wanted = false;
    claimer->in_flight = true;
    claimer->station = station;
    claimer->sent_at = dn_clock_seconds();
    if (station)
        station->load[claimer->kind]++;
    (station ? dn_store_claim : dn_store_adopt)(daemon->store, &claim, on_taken, claimer);
}

void dn_scheduler_run(struct dn_daemon *daemon)
{
    if (daemon->stopped)
        return;
    start_waiting(daemon);
    dn_daemon_check_drained(daemon);
    if (!daemon->joined || daemon->draining)
        return;
    if (daemon->adopter.wanted && !daemon->adopter.in_flight)
        take(&daemon->adopter, NULL);
    for (int kind = DN_KIND_COUNT - 1; kind >= 0; kind--) {
        struct dn_claimer *claimer = &daemon->claimers[kind];
        struct dn_station *station =
            claimer->wanted && !claimer->in_flight ? choose_station(daemon, claimer->kind) : NULL;
        if (station)
            take(claimer, station);
    }
}

static void look_for_work(void *context)
{
    struct dn_daemon *daemon = context;
    for (int kind = 0; kind < DN_KIND_COUNT; kind++)
        daemon->claimers[kind].wanted = true;
    dn_scheduler_run(daemon);
}

static void look_for_cancels(void *context)
{
    struct dn_daemon *daemon = context;
    struct dn_attempt *attempt;
    TAILQ_FOREACH (attempt, &daemon->attempts, link)
        dn_attempt_renew(attempt);
}

void dn_scheduler_tick(struct dn_daemon *daemon)
{
    if (daemon->ticks % POLL_TICKS)
        return;
    /* Without other nodes, the only jobs to adopt are those of this node's last life. */
    daemon->adopter.wanted |= dn_store_shared(daemon->store);
    look_for_work(daemon);
}

bool dn_scheduler_idle(const struct dn_daemon *daemon)
{
    bool asking = daemon->adopter.in_flight;
    for (int kind = 0; kind < DN_KIND_COUNT; kind++)
        asking |= daemon->claimers[kind].in_flight;
    return !asking && TAILQ_EMPTY(&daemon->attempts);
}

void dn_scheduler_open(struct dn_daemon *daemon)
{
    daemon->adopter = (struct dn_claimer){.daemon = daemon, .wanted = true};
    for (enum dn_job_kind kind = 0; kind < DN_KIND_COUNT; kind++)
        daemon->claimers[kind] =
            (struct dn_claimer){.daemon = daemon, .kind = kind, .wanted = true};
    dn_store_watch(daemon->store, DN_STORE_WORK, look_for_work, daemon);
    dn_store_watch(daemon->store, DN_STORE_CANCEL, look_for_cancels, daemon);
}
