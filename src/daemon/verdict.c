/* The end of an attempt.
 *
 *   success:  record -> publish -> settle
 *   failure:  discard -> settle
 *
 * The record comes before the rename, so whoever adopts the job after a crash knows whether to
 * finish the publication or to remove the temporary file. A failed publication takes its record
 * back before the file goes. A step that cannot reach the store is repeated on the next tick. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/node.h"
#include "job/json.h"

enum {
    /* Losing a node is no fault of the job's, unless it is what brings each node down. */
    LOSSES_LIMIT = 25,
    LONGEST_DELAY_SECONDS = 3600
};

static void go_to(struct dn_attempt *attempt, enum dn_step step)
{
    attempt->step = step;
    dn_attempt_advance(attempt);
}

static void finish(struct dn_attempt *attempt)
{
    struct dn_daemon *daemon = attempt->daemon;
    struct dn_attempt *other;
    TAILQ_FOREACH (other, &daemon->attempts, link)
        other->needs_room &= other->station != attempt->station;
    if (attempt->station) {
        daemon->totals.attempts[attempt->error.status]++;
        daemon->totals.busy_seconds += dn_clock_seconds() - attempt->started_at;
        if (!attempt->error.status)
            daemon->totals.frames +=
                dn_member_int(json_object_get(attempt->job, "result"), "frames");
    }
    dn_attempt_close(attempt);
    dn_scheduler_run(daemon);
}

/* Four times longer after each failure, and spread so that jobs do not return together. */
static int64_t backoff_ms(const struct dn_settings *settings, int64_t failures)
{
    uint8_t random = 128;
    uv_random(NULL, NULL, &random, 1, 0, NULL);
    const double longest = fmax(LONGEST_DELAY_SECONDS, settings->retry_seconds);
    const double seconds = fmin(settings->retry_seconds * pow(4, (double)failures), longest);
    return (int64_t)(seconds * (750 + random * 2));
}

/* Decides the job's next state. */
static void judge(const struct dn_attempt *attempt, struct dn_update *verdict)
{
    const struct dn_settings *settings = attempt->daemon->settings;
    const enum dn_status status = attempt->error.status;
    const int64_t failures = dn_member_int(attempt->job, "failures");
    const bool adopted = !attempt->station;
    verdict->suspect = !adopted && (status == DN_WORKER_CRASHED || status == DN_STALLED ||
                                    status == DN_GPU_FAILURE);
    verdict->state = DN_JOB_QUEUED;
    if (status == DN_OK || status == DN_CANCELED) {
        verdict->state = status ? DN_JOB_CANCELED : DN_JOB_SUCCEEDED;
    } else if (adopted && status == DN_WORKER_CRASHED) {
        if (dn_member_int(attempt->job, "losses") >= LOSSES_LIMIT)
            verdict->state = DN_JOB_FAILED;
    } else if (status == DN_SHUTTING_DOWN || status == DN_STORE_UNAVAILABLE ||
               status == DN_WRONG_STATE || (verdict->suspect && !attempt->alone)) {
        verdict->delay_ms = 0;
    } else if (status == DN_INPUT_CHANGED || status == DN_NOT_READY ||
               status == DN_STORAGE_UNAVAILABLE) {
        verdict->delay_ms = backoff_ms(settings, 0);
    } else if (!dn_status_info(status)->retryable || failures + 1 >= settings->max_attempts ||
               attempt->kind == DN_KIND_PREVIEW) {
        verdict->state = DN_JOB_FAILED;
    } else {
        /* A fresh process is all that a first crash needs. */
        verdict->charged = true;
        verdict->delay_ms = verdict->suspect && !failures ? 0 : backoff_ms(settings, failures);
    }
}

static void log_verdict(struct dn_attempt *attempt, const struct dn_update *verdict)
{
    const char *code = dn_status_info(attempt->error.status)->code;
    const char *message = attempt->error.message;
    if (verdict->state == DN_JOB_SUCCEEDED)
        dn_attempt_log(attempt, DN_LOG_INFO, "succeeded%s%s", *attempt->paths.output ? ": " : "",
                       attempt->paths.output);
    else if (verdict->state == DN_JOB_CANCELED)
        dn_attempt_log(attempt, DN_LOG_INFO, "canceled");
    else if (verdict->state == DN_JOB_FAILED)
        dn_attempt_log(attempt, DN_LOG_ERROR, "failed with %s: %s", code, message);
    else
        dn_attempt_log(attempt, DN_LOG_WARNING, "requeued%s after %s: %s",
                       verdict->charged ? "" : " without charge", code, message);
}

static char *final_progress(const struct dn_attempt *attempt, enum dn_job_state state)
{
    json_t *progress = json_deep_copy(json_object_get(attempt->job, "progress"));
    if (state == DN_JOB_SUCCEEDED) {
        const json_int_t frames = dn_member_int(json_object_get(attempt->job, "result"), "frames");
        json_t *last = progress;
        progress = json_pack("{s:s, s:i, s:I, s:I, s:O?, s:i}", "phase", dn_job_states[state],
                             "percent", 100, "frames_done", frames, "frames_total", frames, "fps",
                             json_object_get(last, "fps"), "eta_seconds", 0);
        json_decref(last);
    } else {
        const char *phase = dn_job_states[state == DN_JOB_FAILED ? state : DN_JOB_CANCELED];
        json_object_update_new(progress,
                               json_pack("{s:s, s:n, s:n}", "phase", phase, "fps", "eta_seconds"));
    }
    char *text = dn_json_dump(progress);
    json_decref(progress);
    return text;
}

static void after_record(struct dn_attempt *attempt, const struct dn_reply *reply)
{
    const enum dn_status status = reply->error.status;
    if (attempt->step == DN_STEP_RECORD && !status && !attempt->error.status) {
        go_to(attempt, DN_STEP_PUBLISH);
    } else if (attempt->lost && attempt->record_unsure) {
        finish(attempt); /* the adopter may be publishing the file, and will remove it if not */
    } else {
        if (status)
            attempt->error = reply->error;
        go_to(attempt, DN_STEP_DISCARD);
    }
}

static void on_stored(void *context, struct dn_reply *reply)
{
    struct dn_attempt *attempt = context;
    if (!dn_attempt_resume(attempt))
        return;
    const enum dn_status status = reply->error.status;
    attempt->step_in_flight = false;
    if (status == DN_STORE_UNAVAILABLE || status == DN_SHUTTING_DOWN) {
        attempt->record_unsure = true;
        return;
    }
    attempt->lost = status == DN_WRONG_STATE;
    if (attempt->lost)
        dn_log(DN_LOG_WARNING, attempt->id,
               "this node's lease has ended, so its result is dropped");
    if (attempt->step == DN_STEP_SETTLE)
        finish(attempt);
    else
        after_record(attempt, reply);
}

static void record(struct dn_attempt *attempt)
{
    char *result = dn_json_dump(json_object_get(attempt->job, "result"));
    char *warnings = dn_json_dump(json_object_get(attempt->job, "warnings"));
    struct dn_update update = dn_attempt_update(attempt);
    update.result = attempt->step == DN_STEP_RECORD ? result : NULL;
    update.warnings = warnings;
    dn_store_record(attempt->daemon->store, &update, on_stored, attempt);
    free(result);
    free(warnings);
}

static void settle(struct dn_attempt *attempt)
{
    struct dn_update verdict = dn_attempt_update(attempt);
    judge(attempt, &verdict);
    json_t *problem = attempt->error.status ? dn_problem_to_json(&attempt->error) : NULL;
    char *texts[] = {final_progress(attempt, verdict.state), dn_json_dump(problem),
                     dn_json_dump(json_object_get(attempt->job, "warnings"))};
    verdict.progress = texts[0];
    verdict.error = texts[1];
    verdict.warnings = texts[2];
    verdict.log = attempt->log.data;
    dn_store_settle(attempt->daemon->store, &verdict, on_stored, attempt);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        free(texts[i]);
    json_decref(problem);
}

static void publish_file(uv_work_t *work)
{
    struct dn_attempt *attempt = work->data;
    const bool adopted = !attempt->station;
    if (*attempt->paths.output)
        (adopted ? dn_output_resume : dn_output_publish)(&attempt->paths, &attempt->publish_error);
}

/* Storage that has gone would otherwise fail the whole queue, for good and within seconds. */
static void discard_file(uv_work_t *work)
{
    struct dn_attempt *attempt = work->data;
    const struct dn_paths *paths = &attempt->paths;
    if (!*paths->output)
        return;
    dn_output_discard(paths);
    dn_paths_check_storage(paths, &attempt->error, &attempt->storage_error);
}

static void after_file_work(uv_work_t *work, int status)
{
    (void)status;
    struct dn_attempt *attempt = work->data;
    if (!dn_attempt_resume(attempt))
        return;
    attempt->step_in_flight = false;
    if (attempt->step == DN_STEP_PUBLISH && attempt->publish_error.status) {
        attempt->error = attempt->publish_error;
        attempt->record_unsure = true;
        go_to(attempt, DN_STEP_UNRECORD);
    } else if (attempt->lost) {
        finish(attempt);
    } else {
        if (attempt->storage_error.status && attempt->error.status != DN_CANCELED)
            attempt->error = attempt->storage_error;
        struct dn_update verdict = {0};
        judge(attempt, &verdict);
        log_verdict(attempt, &verdict);
        go_to(attempt, DN_STEP_SETTLE);
    }
}

void dn_attempt_advance(struct dn_attempt *attempt)
{
    if (attempt->step_in_flight || attempt->daemon->stopped)
        return;
    attempt->step_in_flight = true;
    attempt->callbacks++;
    attempt->work.data = attempt;
    if (attempt->step == DN_STEP_SETTLE)
        settle(attempt);
    else if (attempt->step == DN_STEP_RECORD || attempt->step == DN_STEP_UNRECORD)
        record(attempt);
    else
        uv_queue_work(attempt->daemon->loop, &attempt->work,
                      attempt->step == DN_STEP_PUBLISH ? publish_file : discard_file,
                      after_file_work);
}

void dn_attempt_end(struct dn_attempt *attempt, const struct dn_error *error, bool alone)
{
    attempt->alone = alone;
    if (error)
        attempt->error = *error;
    go_to(attempt, attempt->error.status ? DN_STEP_DISCARD : DN_STEP_RECORD);
}

void dn_attempt_recover(struct dn_attempt *attempt)
{
    if (json_is_object(json_object_get(attempt->job, "result"))) {
        dn_attempt_log(attempt, DN_LOG_WARNING, "its node vanished while publishing; %s finishes",
                       attempt->daemon->name);
        go_to(attempt, DN_STEP_PUBLISH);
        return;
    }
    struct dn_error error;
    dn_fail(&error, dn_member_bool(attempt->job, "cancel") ? DN_CANCELED : DN_WORKER_CRASHED,
            "the daemon that ran it was killed or lost");
    dn_attempt_end(attempt, &error, false);
}
