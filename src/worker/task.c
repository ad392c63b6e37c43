/* Runs one request through the pipeline, and tells the daemon how it goes. */
#include "worker/task.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "job/json.h"
#include "job/preview.h"
#include "pipeline/preview.h"
#include "store/store.h"
#include "worker/arrival.h"

enum {
    LOG_LINES_MAX = 500,
    MOST_REST_SECONDS = 1
};

bool dn_worker_send(uv_mutex_t *send_mutex, json_t *json, const void *data, size_t size)
{
    struct dn_text bytes = {0};
    const bool packed = dn_wire_pack(&bytes, json, data, size);
    uv_mutex_lock(send_mutex);
    for (size_t sent = 0; packed && sent < bytes.size;) {
        const ssize_t count = write(DN_WIRE_FD, bytes.data + sent, bytes.size - sent);
        if (count < 0 && errno != EINTR)
            _exit(1);
        sent += count < 0 ? 0 : (size_t)count;
    }
    uv_mutex_unlock(send_mutex);
    dn_text_clear(&bytes);
    return packed;
}

/* Has the daemon store a file with the job. */
static enum dn_status send_picture(void *context, const char *name, const void *data, size_t size,
                                   struct dn_error *err)
{
    struct dn_task *task = context;
    json_t *message = json_pack("{s:s, s:s, s:s}", "type", "file", "tag", task->tag, "name", name);
    if (!dn_worker_send(task->send_mutex, message, data, size))
        return dn_fail(err, DN_INPUT_TOO_LARGE, "%s would take %zu MiB; the limit is %d", name,
                       size >> 20, DN_WIRE_DATA_MAX >> 20);
    return DN_OK;
}

static json_t *hundredths(double value)
{
    return dn_json_number(floor(value * 100) / 100);
}

static void send_progress(void *context, const struct dn_progress *p)
{
    struct dn_task *task = context;
    json_t *progress =
        json_pack("{s:s, s:o, s:I, s:o, s:o, s:o}", "phase", p->phase, "percent",
                  hundredths(p->percent), "frames_done", (json_int_t)p->frames_done, "frames_total",
                  p->frames_total < 0 ? json_null() : json_integer(p->frames_total), "fps",
                  hundredths(p->fps), "eta_seconds", hundredths(p->eta_seconds));
    dn_worker_send(task->send_mutex,
                   json_pack("{s:s, s:s, s:o, s:I}", "type", "progress", "tag", task->tag,
                             "progress", progress, "work_done", (json_int_t)p->work_done),
                   NULL, 0);
}

static void send_log(void *context, const char *line)
{
    struct dn_task *task = context;
    const int count = atomic_load(&task->log_lines) > LOG_LINES_MAX
                          ? LOG_LINES_MAX + 1
                          : atomic_fetch_add(&task->log_lines, 1);
    if (count > LOG_LINES_MAX)
        return;
    if (count == LOG_LINES_MAX)
        line = "further messages from this attempt are left out";
    dn_worker_send(
        task->send_mutex,
        json_pack("{s:s, s:s, s:o}", "type", "log", "tag", task->tag, "line", dn_json_text(line)),
        NULL, 0);
}

static bool looks_cut_short(enum dn_status status)
{
    return status == DN_INPUT_UNREADABLE || status == DN_INPUT_TRUNCATED ||
           status == DN_INPUT_CORRUPT || status == DN_NO_VIDEO_STREAM;
}

/* A new input is started at once. What waits for it to settle is the verdict, and only when the
 * input may be the first part of a longer file. */
static enum dn_status run_job(struct dn_task *task, const struct dn_run *run,
                              struct dn_outcome *outcome, struct dn_error *err)
{
    struct dn_arrival arrival;
    dn_arrival_note(&arrival, run, task->settle_seconds);
    if (dn_member_bool(task->start, "input_changed") && dn_arrival_wait(&arrival, err))
        return err->status;
    const enum dn_status status = dn_pipeline_run(run, outcome, err);
    if (status)
        return looks_cut_short(status) && dn_arrival_wait(&arrival, err) ? err->status : status;
    if (!dn_arrival_whole(&arrival) && dn_arrival_wait(&arrival, err))
        return err->status;
    return DN_OK;
}

/* Someone is waiting, so the worker's jobs rest for a moment: even niced, their encoders share each
 * core's units and caches with the preview's decoder. */
static enum dn_status run_preview(struct dn_task *task, const struct dn_run *run,
                                  struct dn_outcome *outcome, struct dn_error *err)
{
    *task->rest_until = dn_clock_seconds() + MOST_REST_SECONDS;
    const enum dn_status status = dn_pipeline_preview(run, send_picture, outcome, err);
    *task->rest_until = 0;
    return status;
}

static enum dn_status run_task(struct dn_task *task, struct dn_outcome *outcome,
                               struct dn_error *err)
{
    const bool preview = dn_member_int(task->start, "kind") == DN_KIND_PREVIEW;
    struct dn_spec spec;
    const struct dn_run run = {
        .spec = &spec,
        .roots = task->roots,
        .tag = task->tag,
        .stream = task->stream,
        .codec_threads = preview ? 0 : (int)dn_member_int(task->start, "codec_threads"),
        .cancel = &task->cancel,
        .rest_until = task->rest_until,
        .on_progress = send_progress,
        .on_log = send_log,
        .context = task,
    };
    const json_t *request = json_object_get(task->start, "request");
    if (preview)
        return dn_preview_from_json(&spec, request, err) ? err->status
                                                         : run_preview(task, &run, outcome, err);
    if (dn_spec_from_json(&spec, request, err))
        return err->status;
    return task->stream ? run_job(task, &run, outcome, err) : dn_pipeline_plan(&run, outcome, err);
}

json_t *dn_task_run(struct dn_task *task)
{
    struct dn_outcome outcome = {0};
    struct dn_error err = {0};
    atomic_store(&task->log_lines, 0);
    const enum dn_status status = run_task(task, &outcome, &err);
    malloc_trim(0); /* or the largest job's frames would stay with the worker */
    return json_pack("{s:s, s:s, s:o*, s:o*, s:o*}", "type", "result", "tag", task->tag, "result",
                     outcome.result, "warnings", outcome.warnings, "error",
                     status ? dn_problem_to_json(&err) : NULL);
}
