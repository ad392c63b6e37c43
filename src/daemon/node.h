/* Inside the daemon: what its parts share.
 *
 * scheduler.c takes jobs from the store, each of which becomes an attempt on a station. station.c
 * keeps a worker process alive for each device. attempt.c follows an attempt while it runs, and
 * verdict.c takes it from there to the disk and the store. */
#ifndef DN_DAEMON_NODE_H
#define DN_DAEMON_NODE_H

#include "backend/backend.h"
#include "base/log.h"
#include "daemon/child.h"
#include "daemon/daemon.h"
#include "daemon/state.h"
#include "store/lease.h"

/* A worker's time limits count ticks, not the clock, so a daemon that was suspended blames none. */
enum {
    DN_TICKS_PER_SECOND = 4
};

struct dn_worker {
    LIST_ENTRY(dn_worker) link;
    struct dn_station *station;
    struct dn_child *child;
    bool ready;
    int starting_ticks;
    int attempts;
    bool holds_stuck_thread;
};

/* A device in the daemon's eyes. */
struct dn_station {
    struct dn_daemon *daemon;
    char name[16], description[256];
    int64_t memory_bytes;
    int streams;
    /* The one that takes new jobs, or NULL. The others in the list end with their last attempt. */
    struct dn_worker *current;
    LIST_HEAD(, dn_worker) workers;
    int load[DN_KIND_COUNT];         /* attempts, and claims that are under way */
    int failed_starts, gpu_failures; /* each in a row */
    int restarts;
    int rest_ticks; /* until the next worker starts */
    bool out_of_service;
    struct dn_error error;
};

enum dn_step {
    DN_STEP_WAIT, /* for a worker, or for memory */
    DN_STEP_RUN,
    DN_STEP_RECORD,
    DN_STEP_PUBLISH,
    DN_STEP_UNRECORD,
    DN_STEP_DISCARD,
    DN_STEP_SETTLE,
    DN_STEP_DONE
};

struct dn_attempt {
    TAILQ_ENTRY(dn_attempt) link;
    struct dn_daemon *daemon;   /* NULL once that has closed */
    struct dn_station *station; /* NULL for an adopted job */
    struct dn_worker *worker;   /* set while it runs */
    json_t *job;                /* as claimed; progress, result and warnings are kept up to date */
    const char *id;
    char tag[DN_JOB_ID_SIZE + 24];
    enum dn_job_kind kind;
    enum dn_step step;
    int callbacks; /* that are still to come; it is freed only after them */

    double started_at, renewed_at, renewing_at;
    bool renewing;
    struct dn_text log, log_in_flight;

    int64_t work_done;
    int quiet_ticks, stopping_ticks;
    bool crowded;         /* another attempt has used the device during this run */
    bool needs_room;      /* it waits until one of them ends */
    struct dn_error stop; /* why it was asked to stop, if it was */

    struct dn_error error; /* how it ended */
    bool alone;            /* in its process, when it ended */
    bool step_in_flight;
    bool record_unsure; /* a record may have been committed, though the store did not say so */
    bool lost;          /* another node holds the job */
    uv_work_t work;
    struct dn_paths paths;
    struct dn_error publish_error, storage_error; /* written by work */
};

/* One request for work from the store at a time. */
struct dn_claimer {
    struct dn_daemon *daemon;
    struct dn_station *station; /* whose stream is set aside for it */
    enum dn_job_kind kind;
    bool wanted, in_flight;
    double sent_at;
};

struct dn_daemon {
    uv_loop_t *loop;
    const struct dn_settings *settings;
    struct dn_state state;
    char name[256], home[256 + 48];
    struct dn_store *store;
    struct dn_children children;
    uv_timer_t timer;
    int64_t ticks;
    json_t *encoders;
    struct dn_daemon_totals totals;

    int station_count;
    struct dn_station stations[DN_MAX_DEVICES];
    TAILQ_HEAD(, dn_attempt) attempts;
    struct dn_claimer claimers[DN_KIND_COUNT], adopter;
    TAILQ_HEAD(, dn_plan) plans;

    bool joined, store_failing, report_wanted, reporting, pruning;
    int64_t reported_tick;
    bool draining, stopped;
    int64_t requeue_tick, exit_tick; /* the drain's two deadlines */
};

static inline int64_t dn_lease_ms(const struct dn_daemon *daemon)
{
    return (int64_t)(daemon->settings->lease_seconds * 1000);
}

/* daemon.c: goes on with a drain, if one is under way and can. */
void dn_daemon_check_drained(struct dn_daemon *daemon);

/* scheduler.c */
void dn_scheduler_open(struct dn_daemon *daemon);
void dn_scheduler_tick(struct dn_daemon *daemon);
/* Starts the attempts that can start, and asks for more. */
void dn_scheduler_run(struct dn_daemon *daemon);
bool dn_scheduler_idle(const struct dn_daemon *daemon);

/* survey.c: fills in the encoders and the stations. It runs the loop until a child has answered. */
enum dn_status dn_survey(struct dn_daemon *daemon, struct dn_error *err);

/* station.c */
void dn_stations_start(struct dn_daemon *daemon);
void dn_station_tick(struct dn_station *station);
void dn_station_close(struct dn_station *station, bool kill);
bool dn_station_ready(const struct dn_station *station);
/* The worker for an attempt on a ready station; NULL, with the cause in err, if none can start. */
struct dn_worker *dn_station_assign(struct dn_station *station, bool isolated,
                                    struct dn_error *err);
/* Says that an attempt has left. A worker with a stuck thread takes no more. */
void dn_worker_vacate(struct dn_worker *worker, bool stuck);

/* attempt.c */
/* Takes job. Returns NULL if there is no memory, and the lease is then left to run out. */
struct dn_attempt *dn_attempt_open(struct dn_daemon *daemon, struct dn_station *station,
                                   json_t *job, double claimed_at);
void dn_attempt_start(struct dn_attempt *attempt, int codec_threads);
bool dn_attempt_receive(struct dn_attempt *attempt, const struct dn_message *message);
void dn_attempt_tick(struct dn_attempt *attempt);
void dn_attempt_renew(struct dn_attempt *attempt);
void dn_attempt_stop(struct dn_attempt *attempt, enum dn_status status, const char *why);
/* Writes to the daemon's log and to the job's. */
void dn_attempt_log(struct dn_attempt *attempt, enum dn_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes it off the daemon's list. It is freed by this call or by its last callback. */
void dn_attempt_close(struct dn_attempt *attempt);
/* Ends a callback. Returns false if the attempt was closed, and may now be freed. */
bool dn_attempt_resume(struct dn_attempt *attempt);
/* The start of a write under its token. */
struct dn_update dn_attempt_update(const struct dn_attempt *attempt);

/* verdict.c: error is NULL for a success. The attempt is out of its worker. */
void dn_attempt_end(struct dn_attempt *attempt, const struct dn_error *error, bool alone);
void dn_attempt_recover(struct dn_attempt *attempt);
/* Takes the current step, unless it is under way. */
void dn_attempt_advance(struct dn_attempt *attempt);

/* plan.c */
void dn_plans_tick(struct dn_daemon *daemon);
void dn_plans_stop(struct dn_daemon *daemon);

#endif
