/* Supervision: a live worker for each device, and the fate of its jobs when it dies. */
#include <stdio.h>
#include <stdlib.h>

#include "base/pool.h"
#include "daemon/node.h"
#include "job/json.h"

enum {
    START_LIMIT_TICKS = 120 * DN_TICKS_PER_SECOND,
    LONGEST_REST_TICKS = 60 * DN_TICKS_PER_SECOND,
    FAILED_STARTS_LIMIT = 3,
    /* More than one bad job causes: once beside others, then three times alone. */
    GPU_FAILURES_LIMIT = 5
};

static struct dn_attempt *find_attempt(const struct dn_worker *worker, const char *tag)
{
    struct dn_attempt *attempt;
    TAILQ_FOREACH (attempt, &worker->station->daemon->attempts, link) {
        if (attempt->worker == worker && (!tag || !strcmp(attempt->tag, tag)))
            break;
    }
    return attempt;
}

static void retire(struct dn_worker *worker)
{
    if (worker->station->current == worker)
        worker->station->current = NULL;
}

static void drop_worker(struct dn_worker *worker, bool kill)
{
    retire(worker);
    if (worker->child)
        dn_child_release(worker->child, kill);
    LIST_REMOVE(worker, link);
    free(worker);
}

static void leave_service(struct dn_station *station)
{
    if (!station->out_of_service)
        dn_log(DN_LOG_ERROR, NULL, "%s is out of service, and will be tried again: %s",
               station->name, station->error.message);
    station->out_of_service = true;
    station->daemon->report_wanted = true;
}

static void note_failed_start(struct dn_station *station, const struct dn_error *error)
{
    station->error = *error;
    const int doublings = station->failed_starts++;
    station->rest_ticks = doublings < 8 ? 1 << doublings : LONGEST_REST_TICKS;
    if (station->failed_starts >= FAILED_STARTS_LIMIT)
        leave_service(station);
    else
        dn_log(DN_LOG_WARNING, NULL, "%s did not start: %s", station->name, error->message);
}

/* A worker that never got going is the device's fault, and no job's. */
static void lose_worker(struct dn_worker *worker, const struct dn_error *cause)
{
    struct dn_station *station = worker->station;
    struct dn_error error = *cause;
    if (worker->ready) {
        dn_log(DN_LOG_WARNING, NULL, "%s: %s", station->name, error.message);
        station->restarts++;
    } else {
        error.status = DN_NOT_READY;
        if (worker == station->current)
            note_failed_start(station, &error);
    }
    if (error.status == DN_GPU_FAILURE && ++station->gpu_failures >= GPU_FAILURES_LIMIT) {
        station->error = error;
        station->rest_ticks = LONGEST_REST_TICKS;
        leave_service(station);
        if (station->current && station->current != worker && !station->current->attempts)
            drop_worker(station->current, true);
        station->current = NULL;
    }
    /* It is killed before its jobs' temporary files are removed. */
    if (worker->child)
        dn_child_release(worker->child, true);
    worker->child = NULL;
    retire(worker);
    const bool alone = worker->attempts == 1 && !worker->holds_stuck_thread;
    for (struct dn_attempt *attempt; (attempt = find_attempt(worker, NULL));) {
        attempt->worker = NULL;
        dn_attempt_end(attempt, attempt->stop.status ? &attempt->stop : &error, alone);
    }
    drop_worker(worker, true);
    station->daemon->report_wanted = true;
}

static void on_ended(void *context, const char *how)
{
    struct dn_worker *worker = context;
    struct dn_error error;
    dn_fail(&error, DN_WORKER_CRASHED, "the worker process %s", how);
    worker->child = NULL;
    lose_worker(worker, &error);
}

static bool receive_hello(struct dn_worker *worker, const json_t *hello)
{
    struct dn_station *station = worker->station;
    const int64_t streams = dn_member_int(hello, "streams");
    if (worker->ready || streams < 1 || streams > DN_MAX_STREAMS)
        return false;
    worker->ready = true;
    if (worker != station->current)
        return true;
    const bool news = !station->streams || station->out_of_service;
    snprintf(station->description, sizeof station->description, "%s",
             dn_member_text(hello, "description"));
    station->memory_bytes = dn_member_int(hello, "memory_bytes");
    station->streams = (int)streams;
    station->failed_starts = 0;
    station->out_of_service = false;
    station->error.status = DN_OK;
    if (news)
        dn_log(DN_LOG_INFO, NULL, "%s (%s) is in service with %d stream%s", station->name,
               station->description, station->streams, streams == 1 ? "" : "s");
    station->daemon->report_wanted = true;
    dn_scheduler_run(station->daemon);
    return true;
}

static bool receive(void *context, const struct dn_message *message)
{
    struct dn_worker *worker = context;
    if (!strcmp(message->type, "hello"))
        return receive_hello(worker, message->json);
    struct dn_error error = {0};
    const json_t *problem = json_object_get(message->json, "error");
    if (problem)
        dn_problem_from_json(problem, &error);
    /* After a fatal CUDA error the process is spoilt, and any of its jobs may be the cause. */
    if (problem && (!strcmp(message->type, "sick") || error.status == DN_GPU_FAILURE)) {
        lose_worker(worker, &error);
        return true;
    }
    if (!problem && !strcmp(message->type, "result"))
        worker->station->gpu_failures = 0;
    struct dn_attempt *attempt = find_attempt(worker, message->tag);
    return attempt ? dn_attempt_receive(attempt, message) : *message->tag;
}

static struct dn_worker *start_worker(struct dn_station *station, int streams, struct dn_error *err)
{
    struct dn_daemon *daemon = station->daemon;
    struct dn_worker_options options = {.streams = streams,
                                        .cores = dn_core_count() / daemon->station_count,
                                        .settle_seconds = daemon->settings->settle_seconds};
    snprintf(options.device, sizeof options.device, "%s", station->name);
    struct dn_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        dn_fail(err, DN_OUT_OF_MEMORY, "there is no memory for a worker");
        return NULL;
    }
    if (dn_child_start(&worker->child, &daemon->children, &options,
                       (struct dn_child_owner){receive, on_ended, worker}, err)) {
        free(worker);
        return NULL;
    }
    worker->station = station;
    LIST_INSERT_HEAD(&station->workers, worker, link);
    return worker;
}

static void start_current(struct dn_station *station)
{
    struct dn_error error;
    station->current = start_worker(station, station->daemon->settings->streams, &error);
    if (!station->current)
        note_failed_start(station, &error);
}

bool dn_station_ready(const struct dn_station *station)
{
    return station->current && station->current->ready;
}

struct dn_worker *dn_station_assign(struct dn_station *station, bool isolated, struct dn_error *err)
{
    struct dn_worker *worker = station->current;
    if (isolated && worker->attempts) {
        worker = start_worker(station, 1, err);
    } else if (isolated) {
        /* An idle worker is warm, and may hold device memory that the job will need. */
        start_current(station);
    }
    if (worker)
        worker->attempts++;
    return worker;
}

void dn_worker_vacate(struct dn_worker *worker, bool stuck)
{
    worker->attempts--;
    if (stuck) {
        worker->station->restarts += !worker->holds_stuck_thread;
        worker->holds_stuck_thread = true;
        retire(worker);
    }
    if (!worker->attempts && worker != worker->station->current)
        drop_worker(worker, true);
}

void dn_station_tick(struct dn_station *station)
{
    for (struct dn_worker *worker = LIST_FIRST(&station->workers), *next; worker; worker = next) {
        next = LIST_NEXT(worker, link);
        if (!worker->ready && ++worker->starting_ticks > START_LIMIT_TICKS) {
            struct dn_error error;
            dn_fail(&error, DN_NOT_READY, "the worker process did not finish its self-test");
            lose_worker(worker, &error);
        }
    }
    if (station->rest_ticks)
        station->rest_ticks--;
    if (!station->current && !station->rest_ticks && !station->daemon->draining)
        start_current(station);
}

void dn_station_close(struct dn_station *station, bool kill)
{
    for (struct dn_worker *worker = LIST_FIRST(&station->workers), *next; worker; worker = next) {
        next = LIST_NEXT(worker, link);
        drop_worker(worker, kill || !worker->ready);
    }
}

void dn_stations_start(struct dn_daemon *daemon)
{
    for (int i = 0; i < daemon->station_count; i++)
        start_current(&daemon->stations[i]);
}
