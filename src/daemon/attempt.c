/* An attempt while it runs: its lease, its progress and its log, and stopping it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/node.h"
#include "job/json.h"

enum {
    /* For a job to heed a cancel, after which its thread counts as stuck. */
    STOP_LIMIT_TICKS = 6,
    UNSENT_LOG_MAX = 1 << 20
};

/* The share of a lease that may pass unrenewed. The rest is for the job to stop in. */
static const double lease_margin = 0.8;

struct dn_attempt *dn_attempt_open(struct dn_daemon *daemon, struct dn_station *station,
                                   json_t *job, double claimed_at)
{
    struct dn_attempt *attempt = calloc(1, sizeof *attempt);
    if (!attempt) {
        json_decref(job);
        return NULL;
    }
    attempt->daemon = daemon;
    attempt->station = station;
    attempt->job = job;
    attempt->id = dn_member_text(job, "id");
    attempt->kind = (enum dn_job_kind)dn_member_int(job, "kind");
    attempt->started_at = attempt->renewed_at = claimed_at;
    snprintf(attempt->tag, sizeof attempt->tag, "%s-%lld", attempt->id,
             (long long)dn_member_int(job, "attempt"));
    const json_t *request = json_object_get(job, "request");
    attempt->paths = (struct dn_paths){.roots = &daemon->settings->roots,
                                       .input = dn_member_text(request, "input"),
                                       .output = dn_member_text(request, "output"),
                                       .overwrite = dn_member_bool(request, "overwrite"),
                                       .sequence = dn_member_bool(request, "sequence"),
                                       .tag = attempt->tag};
    if (station)
        station->load[attempt->kind]++;
    TAILQ_INSERT_TAIL(&daemon->attempts, attempt, link);
    return attempt;
}

static void free_if_unused(struct dn_attempt *attempt)
{
    if (attempt->callbacks)
        return;
    json_decref(attempt->job);
    dn_text_clear(&attempt->log);
    dn_text_clear(&attempt->log_in_flight);
    free(attempt);
}

void dn_attempt_close(struct dn_attempt *attempt)
{
    if (attempt->station)
        attempt->station->load[attempt->kind]--;
    TAILQ_REMOVE(&attempt->daemon->attempts, attempt, link);
    attempt->daemon = NULL;
    attempt->step = DN_STEP_DONE;
    free_if_unused(attempt);
}

bool dn_attempt_resume(struct dn_attempt *attempt)
{
    attempt->callbacks--;
    if (attempt->step != DN_STEP_DONE)
        return true;
    free_if_unused(attempt);
    return false;
}

static void add_log_line(struct dn_attempt *attempt, const char *line)
{
    char time[DN_TIME_SIZE], escaped[2048];
    if (attempt->log.size > UNSENT_LOG_MAX)
        return;
    dn_log_escape(escaped, sizeof escaped, line);
    dn_text_add(&attempt->log, dn_time_format(time, dn_time_now_ms()));
    dn_text_add(&attempt->log, " ");
    dn_text_add(&attempt->log, escaped);
    dn_text_add(&attempt->log, "\n");
}

void dn_attempt_log(struct dn_attempt *attempt, enum dn_log_level level, const char *format, ...)
{
    char line[1536];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    dn_log(level, attempt->id, "%s", line);
    add_log_line(attempt, line);
}

struct dn_update dn_attempt_update(const struct dn_attempt *attempt)
{
    return (struct dn_update){.id = attempt->id,
                              .token = dn_member_int(attempt->job, "token"),
                              .lease_ms = dn_lease_ms(attempt->daemon)};
}

static void on_renewed(void *context, struct dn_reply *reply)
{
    struct dn_attempt *attempt = context;
    if (!dn_attempt_resume(attempt))
        return;
    const enum dn_status status = reply->error.status;
    attempt->renewing = false;
    if (status == DN_OK || status == DN_CANCELED) {
        attempt->renewed_at = attempt->renewing_at;
        dn_text_clear(&attempt->log_in_flight);
    } else {
        dn_text_add(&attempt->log_in_flight, attempt->log.data ? attempt->log.data : "");
        dn_text_clear(&attempt->log);
        attempt->log = attempt->log_in_flight;
        attempt->log_in_flight = (struct dn_text){0};
        attempt->daemon->report_wanted = true;
    }
    if (status == DN_CANCELED || status == DN_WRONG_STATE)
        dn_attempt_stop(attempt, status, reply->error.message);
}

void dn_attempt_renew(struct dn_attempt *attempt)
{
    if (attempt->renewing || attempt->lost || attempt->step == DN_STEP_SETTLE)
        return;
    attempt->renewing = true;
    attempt->renewing_at = dn_clock_seconds();
    attempt->log_in_flight = attempt->log;
    attempt->log = (struct dn_text){0};
    char *progress = dn_json_dump(json_object_get(attempt->job, "progress"));
    struct dn_update update = dn_attempt_update(attempt);
    update.progress = progress;
    update.log = attempt->log_in_flight.size ? attempt->log_in_flight.data : NULL;
    attempt->callbacks++;
    dn_store_renew(attempt->daemon->store, &update, on_renewed, attempt);
    free(progress);
}

void dn_attempt_start(struct dn_attempt *attempt, int codec_threads)
{
    struct dn_error error;
    const bool isolated = dn_member_bool(attempt->job, "suspect");
    attempt->worker = dn_station_assign(attempt->station, isolated, &error);
    if (!attempt->worker) {
        error.status = DN_NOT_READY;
        dn_attempt_end(attempt, &error, false);
        return;
    }
    attempt->crowded = attempt->needs_room = false;
    struct dn_attempt *other;
    TAILQ_FOREACH (other, &attempt->daemon->attempts, link) {
        if (other->station == attempt->station && other->step == DN_STEP_RUN)
            other->crowded = attempt->crowded = true;
    }
    attempt->step = DN_STEP_RUN;
    attempt->quiet_ticks = 0;
    dn_attempt_log(attempt, DN_LOG_INFO, "attempt %lld started on %s of %s%s: %s",
                   (long long)dn_member_int(attempt->job, "attempt"), attempt->station->name,
                   attempt->daemon->name, isolated ? ", in a process of its own" : "",
                   attempt->paths.input);
    const char *last_code = dn_member_text(json_object_get(attempt->job, "error"), "code");
    dn_child_send(attempt->worker->child,
                  json_pack("{s:s, s:s, s:i, s:O, s:i, s:b}", "type", "start", "tag", attempt->tag,
                            "kind", attempt->kind, "request",
                            json_object_get(attempt->job, "request"), "codec_threads",
                            codec_threads, "input_changed",
                            !strcmp(last_code, dn_status_info(DN_INPUT_CHANGED)->code)));
}

void dn_attempt_stop(struct dn_attempt *attempt, enum dn_status status, const char *why)
{
    if (attempt->step > DN_STEP_RUN || attempt->stop.status || attempt->daemon->stopped)
        return;
    dn_fail(&attempt->stop, status, "%s", why);
    if (attempt->worker)
        dn_child_send(attempt->worker->child,
                      json_pack("{s:s, s:s}", "type", "cancel", "tag", attempt->tag));
    else
        dn_attempt_end(attempt, &attempt->stop, false);
}

/* Returns whether it had the process to itself. */
static bool leave_worker(struct dn_attempt *attempt, bool stuck)
{
    struct dn_worker *worker = attempt->worker;
    const bool alone = worker->attempts == 1 && !worker->holds_stuck_thread;
    attempt->worker = NULL;
    dn_worker_vacate(worker, stuck);
    return alone;
}

/* A pause changes only the phase, so that percent never falls. */
static void show_pause(struct dn_attempt *attempt, const char *phase)
{
    if (!json_is_object(json_object_get(attempt->job, "progress")))
        json_object_set_new(attempt->job, "progress",
                            json_pack("{s:s, s:i, s:i, s:n}", "phase", phase, "percent", 0,
                                      "frames_done", 0, "frames_total"));
    json_object_update_new(json_object_get(attempt->job, "progress"),
                           json_pack("{s:s, s:n, s:n}", "phase", phase, "fps", "eta_seconds"));
}

static bool receive_progress(struct dn_attempt *attempt, const json_t *message)
{
    json_t *progress = json_object_get(message, "progress");
    const json_t *before = json_object_get(attempt->job, "progress");
    if (!json_is_object(progress))
        return false;
    const char *phase = dn_member_text(progress, "phase");
    const int64_t work_done = dn_member_int(message, "work_done");
    if (work_done != attempt->work_done || strcmp(phase, dn_member_text(before, "phase")) != 0)
        attempt->quiet_ticks = 0;
    attempt->work_done = work_done;
    if (json_number_value(json_object_get(progress, "percent")) <
        json_number_value(json_object_get(before, "percent")))
        show_pause(attempt, phase);
    else
        json_object_set(attempt->job, "progress", progress);
    return true;
}

static void on_file_stored(void *context, struct dn_reply *reply)
{
    struct dn_attempt *attempt = context;
    if (dn_attempt_resume(attempt) && reply->error.status)
        attempt->error = reply->error;
}

static void receive_file(struct dn_attempt *attempt, const struct dn_message *message)
{
    struct dn_update update = dn_attempt_update(attempt);
    update.file_name = dn_member_text(message->json, "name");
    update.file_data = message->data;
    update.file_size = message->size;
    attempt->callbacks++;
    dn_store_put_file(attempt->daemon->store, &update, on_file_stored, attempt);
}

static void wait_for_room(struct dn_attempt *attempt)
{
    attempt->step = DN_STEP_WAIT;
    attempt->needs_room = true;
    show_pause(attempt, "waiting_for_memory");
    dn_attempt_log(attempt, DN_LOG_INFO, "it waits for another job on %s to give memory back",
                   attempt->station->name);
    dn_scheduler_run(attempt->daemon);
}

static bool receive_result(struct dn_attempt *attempt, const json_t *message)
{
    struct dn_error error = {0};
    const json_t *problem = json_object_get(message, "error");
    json_t *result = json_object_get(message, "result");
    json_t *warnings = json_object_get(message, "warnings");
    if (problem)
        dn_problem_from_json(problem, &error);
    else if (!json_is_object(result))
        return false;
    json_object_set(attempt->job, "result", problem ? json_null() : result);
    json_object_set(attempt->job, "warnings", json_is_array(warnings) ? warnings : json_null());
    const bool alone = leave_worker(attempt, false);
    if (problem && attempt->stop.status)
        dn_attempt_end(attempt, &attempt->stop, alone);
    else if (attempt->crowded &&
             (error.status == DN_GPU_OUT_OF_MEMORY || error.status == DN_OUT_OF_MEMORY))
        wait_for_room(attempt);
    else
        dn_attempt_end(attempt, problem ? &error : NULL, alone);
    return true;
}

bool dn_attempt_receive(struct dn_attempt *attempt, const struct dn_message *message)
{
    if (!strcmp(message->type, "progress"))
        return receive_progress(attempt, message->json);
    if (!strcmp(message->type, "result"))
        return receive_result(attempt, message->json);
    if (!strcmp(message->type, "log"))
        add_log_line(attempt, dn_member_text(message->json, "line"));
    else if (!strcmp(message->type, "file"))
        receive_file(attempt, message);
    else
        return false;
    return true;
}

/* A stuck thread cannot be ended without its process. So the attempt is given up now, and the
 * process is killed once its other jobs have finished. */
static void watch_run(struct dn_attempt *attempt)
{
    const double stall_seconds = attempt->daemon->settings->stall_seconds;
    if (attempt->stop.status && ++attempt->stopping_ticks > STOP_LIMIT_TICKS) {
        dn_attempt_log(attempt, DN_LOG_WARNING,
                       "it did not stop when asked; its worker is replaced");
        dn_attempt_end(attempt, &attempt->stop, leave_worker(attempt, true));
    } else if (attempt->worker->ready &&
               ++attempt->quiet_ticks > stall_seconds * DN_TICKS_PER_SECOND) {
        char why[80];
        snprintf(why, sizeof why, "the job made no progress for %g seconds", stall_seconds);
        dn_attempt_stop(attempt, DN_STALLED, why);
    }
}

void dn_attempt_tick(struct dn_attempt *attempt)
{
    struct dn_daemon *daemon = attempt->daemon;
    const double unrenewed_seconds = dn_clock_seconds() - attempt->renewed_at;
    dn_attempt_renew(attempt);
    if (attempt->step > DN_STEP_RUN)
        dn_attempt_advance(attempt);
    else if (!attempt->stop.status && dn_store_shared(daemon->store) &&
             unrenewed_seconds > daemon->settings->lease_seconds * lease_margin)
        dn_attempt_stop(attempt, DN_STORE_UNAVAILABLE, "the node could not renew its lease");
    else if (attempt->step == DN_STEP_RUN)
        watch_run(attempt);
    else if (attempt->station->out_of_service)
        dn_attempt_stop(attempt, DN_NOT_READY, "its device left service");
}
