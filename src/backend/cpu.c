/* The CPU as a back end. Work is done by the time it has been enqueued. */
#include "backend/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/pool.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

struct cpu_stream {
    struct dn_pool *pool;
    char *scratch;
};

struct batch {
    dn_cpu_task_fn *run;
    const void *args;
    char *scratch;
};

struct instruction_set {
    const char *name;
    const struct dn_kernels *kernels;
    bool usable;
};

extern const struct dn_kernels dn_cpu_base_kernels, dn_cpu_avx2_kernels, dn_cpu_avx512_kernels;

/* Tiny weights are common in the filters, and denormal arithmetic is slow on x86. */
static unsigned swap_float_mode(unsigned keep, unsigned set)
{
#ifdef __x86_64__
    const unsigned old = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr((old & keep) | set);
    return old;
#else
    return keep & set;
#endif
}

static void run_task(const void *context, int task, int thread)
{
    const unsigned flush_denormals = 0x8040;
    const struct batch *batch = context;
    const unsigned old_mode = swap_float_mode(~0U, flush_denormals);
    batch->run(batch->args, task, batch->scratch + (size_t)thread * DN_CPU_SCRATCH_BYTES);
    swap_float_mode(0, old_mode);
}

void dn_cpu_run(struct dn_stream *stream, int count, dn_cpu_task_fn *run, const void *args)
{
    const struct cpu_stream *cpu = stream->handle;
    dn_pool_run(cpu->pool, count, run_task, &(struct batch){run, args, cpu->scratch});
}

int dn_devices_list_cpu(struct dn_device *devices, int capacity)
{
    const struct instruction_set sets[] = {
#ifdef __x86_64__
        {"AVX-512", &dn_cpu_avx512_kernels,
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd")},
        {"AVX2", &dn_cpu_avx2_kernels,
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2")},
#endif
        {"baseline", &dn_cpu_base_kernels, true},
    };
    int count = 0;
    for (size_t i = 0; i < sizeof sets / sizeof *sets && count < capacity; i++) {
        if (!sets[i].usable)
            continue;
        struct dn_device *device = &devices[count++];
        *device = (struct dn_device){
            .backend = &dn_backend_cpu,
            .kernels = sets[i].kernels,
            .name = "cpu",
            .memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
        };
        snprintf(device->description, sizeof device->description, "%d cores, %s", dn_core_count(),
                 sets[i].name);
    }
    return count;
}

static int list(struct dn_device *devices, int capacity)
{
    return dn_devices_list_cpu(devices, capacity > 0);
}

/* Huge pages spare the faults of touching a new frame, and the TLB misses of walking down one. */
static void *allocate(struct dn_stream *stream, size_t bytes)
{
    const bool huge = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : 256, bytes)) {
        dn_fail(&stream->error, DN_OUT_OF_MEMORY, "cannot take %zu MB of memory", bytes >> 20);
        return NULL;
    }
    if (huge)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static void release(struct dn_stream *stream, void *memory)
{
    (void)stream;
    free(memory);
}

static void open_stream(struct dn_stream *stream, int threads)
{
    struct cpu_stream *cpu = stream->handle = allocate(stream, sizeof *cpu);
    if (!cpu)
        return;
    threads = threads ? threads : dn_core_count();
    *cpu = (struct cpu_stream){.scratch = allocate(stream, (size_t)threads * DN_CPU_SCRATCH_BYTES)};
    if (cpu->scratch)
        dn_pool_open(&cpu->pool, threads, &stream->error);
}

static void close_stream(struct dn_stream *stream)
{
    struct cpu_stream *cpu = stream->handle;
    dn_pool_close(cpu->pool);
    free(cpu->scratch);
    free(cpu);
}

static void copy_rows(struct dn_stream *stream, const struct dn_copy *copy)
{
    for (size_t y = 0; y < copy->rows && !stream->error.status; y++)
        memcpy((char *)copy->to + y * copy->to_stride_bytes,
               (const char *)copy->from + y * copy->from_stride_bytes, copy->row_bytes);
}

static void zero(struct dn_stream *stream, void *memory, size_t bytes)
{
    if (!stream->error.status)
        memset(memory, 0, bytes);
}

static struct dn_event *open_event(struct dn_stream *stream)
{
    return allocate(stream, 1);
}

static void close_event(struct dn_event *event)
{
    free(event);
}

static void pass_event(struct dn_stream *stream, struct dn_event *event)
{
    (void)stream;
    (void)event;
}

static enum dn_status wait_event(struct dn_event *event, struct dn_error *err)
{
    (void)event;
    (void)err;
    return DN_OK;
}

static void wait_stream(struct dn_stream *stream)
{
    (void)stream;
}

const struct dn_backend dn_backend_cpu = {
    .shares_host_memory = true,
    .list = list,
    .open = open_stream,
    .close = close_stream,
    .alloc = allocate,
    .free = release,
    .alloc_pinned = allocate,
    .free_pinned = release,
    .copy = copy_rows,
    .zero = zero,
    .event_open = open_event,
    .event_close = close_event,
    .event_record = pass_event,
    .event_follow = pass_event,
    .event_wait = wait_event,
    .wait = wait_stream,
};
