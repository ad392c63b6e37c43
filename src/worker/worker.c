/* A worker's main thread reads the daemon's messages. Each stream has a thread of its own, since
 * libuv's shared pool would be starved by work that lasts for hours. */
#include "worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/arena.h"
#include "job/json.h"
#include "kernel/convert.h"
#include "store/store.h"
#include "worker/task.h"

enum {
    /* Decoding and encoding take the time, and one job's codecs keep about this many cores busy. */
    CORES_PER_STREAM = 4,
    /* Room for a 4K job with the default filter. */
    GIB_PER_STREAM = 3,
    /* Each of malloc's heaps keeps megabytes that malloc_trim leaves, and the codecs' threads would
     * in time use eight heaps for each core. */
    HEAPS = 4,
    NICENESS = 10
};

struct slot {
    struct worker *worker;
    struct dn_stream stream;
    struct dn_task task; /* idle while its start is NULL */
    uv_thread_t thread;
};

struct worker {
    uv_mutex_t mutex; /* guards closing, and each task's start and tag */
    uv_cond_t wake;
    bool closing;
    uv_mutex_t send_mutex;
    _Atomic double rest_until;
    int streams; /* for jobs; the slot before them is kept for previews */
    int thread_count;
    struct slot slots[DN_MAX_STREAMS + 1];
};

static void serve_slot(void *argument)
{
    struct slot *slot = argument;
    struct worker *worker = slot->worker;
    for (;;) {
        uv_mutex_lock(&worker->mutex);
        while (!slot->task.start && !worker->closing)
            uv_cond_wait(&worker->wake, &worker->mutex);
        json_t *start = slot->task.start;
        uv_mutex_unlock(&worker->mutex);
        if (!start)
            return;
        json_t *result = dn_task_run(&slot->task);
        /* The slot is free before the daemon can know it. */
        uv_mutex_lock(&worker->mutex);
        slot->task.start = NULL;
        uv_mutex_unlock(&worker->mutex);
        json_decref(start);
        if (!dn_worker_send(&worker->send_mutex, result, NULL, 0))
            _exit(1);
    }
}

static bool start_task(struct worker *worker, const struct dn_message *message)
{
    const bool preview = dn_member_int(message->json, "kind") == DN_KIND_PREVIEW;
    for (int i = !preview; i <= (preview ? 0 : worker->streams); i++) {
        struct dn_task *task = &worker->slots[i].task;
        if (task->start)
            continue;
        task->start = json_deep_copy(message->json);
        task->tag = dn_member_text(task->start, "tag");
        atomic_store(&task->cancel, false);
        uv_cond_broadcast(&worker->wake);
        return task->start;
    }
    return false;
}

static bool cancel_task(struct worker *worker, const char *tag)
{
    for (int i = 0; i < worker->thread_count; i++) {
        struct dn_task *task = &worker->slots[i].task;
        if (task->start && !strcmp(task->tag, tag))
            atomic_store(&task->cancel, true);
    }
    return true;
}

static bool receive(void *context, const struct dn_message *message)
{
    struct worker *worker = context;
    uv_mutex_lock(&worker->mutex);
    const bool understood = !strcmp(message->type, "start") ? start_task(worker, message)
                                                            : cancel_task(worker, message->tag);
    uv_mutex_unlock(&worker->mutex);
    return understood;
}

static void read_messages(struct worker *worker)
{
    struct dn_text pending = {0};
    char bytes[16384];
    for (ssize_t count; (count = read(DN_WIRE_FD, bytes, sizeof bytes));) {
        if (count < 0 ? errno != EINTR
                      : !dn_wire_feed(&pending, bytes, (size_t)count, receive, worker))
            break;
    }
    dn_text_clear(&pending);
}

/* Copies in, runs a kernel and copies out, which a GPU that is unwell or unsupported cannot do. */
static enum dn_status test_stream(struct dn_stream *stream, struct dn_error *err)
{
    enum {
        WIDTH = 64
    };
    struct dn_arena arena = {.stream = stream};
    const struct dn_plane plane = dn_arena_plane(&arena, WIDTH, 1);
    uint8_t *source = dn_arena_device(&arena, WIDTH), sent[WIDTH];
    uint16_t received[WIDTH] = {0};
    for (int x = 0; x < WIDTH; x++)
        sent[x] = (uint8_t)(x * 3 + 1);
    if (!stream->error.status) {
        const struct dn_unpack_args args = {
            .image.channel[0] = {source, WIDTH, .step_bytes = 1, .sample_bytes = 1},
            .frame.plane[0] = plane,
            .planes = 1,
            .peak = 255};
        const struct dn_backend *backend = stream->device.backend;
        backend->copy(stream, &(struct dn_copy){source, sent, .row_bytes = sizeof sent, .rows = 1});
        DN_RUN(stream, unpack, &args);
        backend->copy(stream, &(struct dn_copy){received, plane.data, .row_bytes = sizeof received,
                                                .rows = 1});
    }
    enum dn_status status = dn_stream_wait(stream, err);
    dn_arena_free(&arena);
    for (int x = 0; x < WIDTH && !status; x++) {
        if (received[x] != sent[x])
            status = dn_fail(err, DN_GPU_FAILURE, "its self-test gave a wrong answer");
    }
    return status;
}

static int default_streams(const struct dn_device *device, int cores)
{
    const int by_cores = cores / CORES_PER_STREAM;
    if (device->backend->shares_host_memory)
        return dn_max(1, dn_min(by_cores, 4));
    const int by_memory = (int)(device->memory_bytes >> 30) / GIB_PER_STREAM;
    return dn_max(1, dn_min(dn_min(dn_max(by_cores, 2), by_memory), 16));
}

/* The process sees only its own GPU, so that no library thread makes a context on another. */
static enum dn_status find_device(const char *name, struct dn_device *device, struct dn_error *err)
{
    if (strncmp(name, "cuda:", 5) != 0)
        return dn_device_find(name, device, err);
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    for (long skip = strtol(name + 5, NULL, 10); entry && skip > 0; skip--)
        entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : "";
    entry = entry ? entry : name + 5;
    char only[128];
    snprintf(only, sizeof only, "%.*s", (int)strcspn(entry, ","), entry);
    setenv("CUDA_VISIBLE_DEVICES", only, true);
    if (dn_device_find("cuda:0", device, err))
        return dn_fail(err, DN_GPU_FAILURE, "there is no usable %s: %s", name,
                       DN_HAVE_CUDA ? "check nvidia-smi and the driver" : "this build has no CUDA");
    snprintf(device->name, sizeof device->name, "%s", name);
    return DN_OK;
}

static enum dn_status open_slot(struct slot *slot, const struct dn_device *device,
                                struct dn_error *err)
{
    if (device->backend) {
        if (dn_stream_open(&slot->stream, device, 0, err) || test_stream(&slot->stream, err))
            return err->status;
        slot->task.stream = &slot->stream;
    }
    const int code = uv_thread_create(&slot->thread, serve_slot, slot);
    return code ? dn_fail_errno(err, -code, "cannot start a stream's thread") : DN_OK;
}

static enum dn_status open_worker(struct worker *worker, const struct dn_worker_options *options,
                                  const struct dn_roots *roots, struct dn_error *err)
{
    struct dn_device device = {0};
    worker->streams = 1;
    if (strcmp(options->device, "none") != 0) {
        if (find_device(options->device, &device, err))
            return err->status;
        worker->streams =
            options->streams ? options->streams : default_streams(&device, options->cores);
    }
    for (; worker->thread_count <= worker->streams; worker->thread_count++) {
        /* Threads inherit this, so jobs yield the cores to the daemon and to previews. */
        if (worker->thread_count == 1)
            setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
        struct slot *slot = &worker->slots[worker->thread_count];
        slot->worker = worker;
        slot->task.roots = roots;
        slot->task.settle_seconds = options->settle_seconds;
        slot->task.send_mutex = &worker->send_mutex;
        slot->task.rest_until = &worker->rest_until;
        if (open_slot(slot, &device, err))
            return err->status;
    }
    dn_worker_send(&worker->send_mutex,
                   json_pack("{s:s, s:o, s:I, s:i}", "type", "hello", "description",
                             dn_json_text(device.description), "memory_bytes",
                             (json_int_t)device.memory_bytes, "streams", worker->streams),
                   NULL, 0);
    return DN_OK;
}

/* With the daemon gone nobody can accept a result, so running jobs end with the process. */
static void close_worker(struct worker *worker)
{
    uv_mutex_lock(&worker->mutex);
    for (int i = 0; i < worker->thread_count; i++) {
        if (worker->slots[i].task.start)
            _exit(1);
    }
    worker->closing = true;
    uv_cond_broadcast(&worker->wake);
    uv_mutex_unlock(&worker->mutex);
    for (int i = 0; i < worker->thread_count; i++)
        uv_thread_join(&worker->slots[i].thread);
    for (int i = 0; i <= worker->streams; i++)
        dn_stream_close(&worker->slots[i].stream);
}

static json_t *survey(const char *device)
{
    struct dn_device devices[DN_MAX_DEVICES];
    const int gpus = strcmp(device, "auto") ? 0 : dn_devices_list(devices) - 1;
    return json_pack("{s:s, s:i, s:o}", "type", "hello", "gpus", gpus, "encoders",
                     dn_pipeline_encoders());
}

/* The daemon decides when jobs stop, though a terminal signals its whole group. It is also
 * the last to be killed when memory runs out. */
static void defer_to_daemon(void)
{
    const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGIO, SIGXFSZ};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "denoised-worker");
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("500", score);
        fclose(score);
    }
}

enum dn_status dn_worker_run(const struct dn_worker_options *options, const struct dn_roots *roots,
                             struct dn_error *err)
{
    if (fcntl(DN_WIRE_FD, F_SETFD, FD_CLOEXEC))
        return dn_fail(err, DN_INVALID_FIELD, "only denoised serve starts a worker");
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return dn_fail(err, DN_OUT_OF_MEMORY, "there is no memory for a worker");
    defer_to_daemon();
    mallopt(M_ARENA_MAX, HEAPS);
    dn_pipeline_init();
    uv_mutex_init(&worker->mutex);
    uv_mutex_init(&worker->send_mutex);
    uv_cond_init(&worker->wake);
    if (options->survey)
        dn_worker_send(&worker->send_mutex, survey(options->device), NULL, 0);
    else if (open_worker(worker, options, roots, err))
        dn_worker_send(&worker->send_mutex,
                       json_pack("{s:s, s:o}", "type", "sick", "error", dn_problem_to_json(err)),
                       NULL, 0);
    else
        read_messages(worker);
    close_worker(worker);
    uv_cond_destroy(&worker->wake);
    uv_mutex_destroy(&worker->send_mutex);
    uv_mutex_destroy(&worker->mutex);
    free(worker);
    return DN_OK;
}
