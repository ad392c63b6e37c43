/* The CUDA back end: devices, streams, memory and events. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "launch.cuh"

static dn_status fail(dn_error *err, cudaError_t result, const char *doing)
{
    return dn_fail(err, result == cudaErrorMemoryAllocation ? DN_GPU_OUT_OF_MEMORY : DN_GPU_FAILURE,
                   "CUDA failed while %s: %s (%d)", doing, cudaGetErrorString(result), result);
}

bool dn_cuda_check(dn_stream *stream, cudaError_t result, const char *doing)
{
    if (result != cudaSuccess && !stream->error.status)
        fail(&stream->error, result, doing);
    if (result != cudaSuccess)
        cudaGetLastError(); /* or this thread's next launch would seem to fail */
    return result == cudaSuccess;
}

cudaStream_t dn_cuda_enter(dn_stream *stream)
{
    dn_cuda_check(stream, cudaSetDevice(stream->device.index), "choosing the GPU");
    return static_cast<cudaStream_t>(stream->handle);
}

#define ENTRY(name) dn_cuda_##name,
static const dn_kernels kernels = {DN_KERNELS(ENTRY)};

extern "C" const dn_backend dn_backend_cuda;

static int list(dn_device *devices, int capacity)
{
    int present = 0, count = 0;
    if (cudaGetDeviceCount(&present) != cudaSuccess)
        return 0;
    for (int i = 0; i < present && count < capacity; i++) {
        cudaDeviceProp properties;
        if (cudaGetDeviceProperties(&properties, i) != cudaSuccess)
            continue;
        dn_device *device = &devices[count++];
        *device = {&dn_backend_cuda, &kernels, i, "", "", properties.totalGlobalMem};
        snprintf(device->name, sizeof device->name, "cuda:%d", i);
        snprintf(device->description, sizeof device->description, "%s", properties.name);
    }
    return count;
}

static void open_stream(dn_stream *stream, int)
{
    /* Waits then sleep, and FFmpeg accepts the context as its own. */
    const int index = stream->device.index;
    if (!dn_cuda_check(
            stream,
            cudaInitDevice(index, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid),
            "starting the GPU"))
        return;
    dn_cuda_enter(stream);

    /* Freed memory stays in the pool for the next job, but NVDEC and other programs need some. */
    cudaMemPool_t pool;
    uint64_t keep_bytes = stream->device.memory_bytes / 4;
    if (dn_cuda_check(stream, cudaDeviceGetDefaultMemPool(&pool, index), "finding the memory pool"))
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_bytes);

    cudaStream_t queue = nullptr;
    dn_cuda_check(stream, cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking),
                  "creating a stream");
    stream->handle = queue;
}

static void close_stream(dn_stream *stream)
{
    cudaStreamDestroy(dn_cuda_enter(stream));
}

static void *alloc_device(dn_stream *stream, size_t bytes)
{
    void *memory = nullptr;
    const cudaError_t result = cudaMallocAsync(&memory, bytes, dn_cuda_enter(stream));
    return dn_cuda_check(stream, result, "taking device memory") ? memory : nullptr;
}

static void free_device(dn_stream *stream, void *memory)
{
    cudaFreeAsync(memory, dn_cuda_enter(stream));
}

/* Pinning takes a millisecond for each frame and unpinning stalls every stream, so blocks are kept
 * for the next job. The list has the most recently freed first. */
struct pinned_block {
    pinned_block *next;
    size_t bytes;
};

constexpr size_t PINNED_HEADER_BYTES = 256, MAX_SPARE_PINNED_BYTES = 768 << 20;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static pinned_block *spare_blocks;

static pinned_block *take_spare(size_t bytes)
{
    pthread_mutex_lock(&spare_lock);
    pinned_block **link = &spare_blocks;
    while (*link && ((*link)->bytes < bytes || (*link)->bytes > bytes + bytes / 4))
        link = &(*link)->next;
    pinned_block *block = *link;
    if (block)
        *link = block->next;
    pthread_mutex_unlock(&spare_lock);
    return block;
}

static void *alloc_pinned(dn_stream *stream, size_t bytes)
{
    pinned_block *block = take_spare(bytes);
    if (!block) {
        dn_cuda_enter(stream);
        const cudaError_t result = cudaHostAlloc(&block, PINNED_HEADER_BYTES + bytes,
                                                 cudaHostAllocMapped | cudaHostAllocPortable);
        if (!dn_cuda_check(stream, result, "pinning host memory"))
            return nullptr;
        block->bytes = bytes;
    }
    return reinterpret_cast<char *>(block) + PINNED_HEADER_BYTES;
}

static void free_pinned(dn_stream *stream, void *memory)
{
    if (!memory)
        return;
    auto *block =
        reinterpret_cast<pinned_block *>(static_cast<char *>(memory) - PINNED_HEADER_BYTES);
    pthread_mutex_lock(&spare_lock);
    block->next = spare_blocks;
    spare_blocks = block;
    pinned_block **link = &spare_blocks;
    for (size_t kept = 0; *link && (kept += (*link)->bytes) <= MAX_SPARE_PINNED_BYTES;)
        link = &(*link)->next;
    pinned_block *excess = *link;
    *link = nullptr;
    pthread_mutex_unlock(&spare_lock);
    dn_cuda_enter(stream);
    while ((block = excess)) {
        excess = block->next;
        cudaFreeHost(block);
    }
}

static void copy_rows(dn_stream *stream, const dn_copy *copy)
{
    if (stream->error.status)
        return;
    const cudaStream_t queue = dn_cuda_enter(stream);
    const cudaError_t result =
        copy->rows == 1
            ? cudaMemcpyAsync(copy->to, copy->from, copy->row_bytes, cudaMemcpyDefault, queue)
            : cudaMemcpy2DAsync(copy->to, copy->to_stride_bytes, copy->from,
                                copy->from_stride_bytes, copy->row_bytes, copy->rows,
                                cudaMemcpyDefault, queue);
    dn_cuda_check(stream, result, "copying");
}

static void zero(dn_stream *stream, void *memory, size_t bytes)
{
    if (!stream->error.status)
        dn_cuda_check(stream, cudaMemsetAsync(memory, 0, bytes, dn_cuda_enter(stream)), "clearing");
}

static cudaEvent_t as_cuda(dn_event *event)
{
    return reinterpret_cast<cudaEvent_t>(event);
}

static dn_event *open_event(dn_stream *stream)
{
    dn_cuda_enter(stream);
    cudaEvent_t event = nullptr;
    dn_cuda_check(stream,
                  cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
                  "creating an event");
    return reinterpret_cast<dn_event *>(event);
}

static void close_event(dn_event *event)
{
    cudaEventDestroy(as_cuda(event));
}

static void record_event(dn_stream *stream, dn_event *event)
{
    dn_cuda_check(stream, cudaEventRecord(as_cuda(event), dn_cuda_enter(stream)), "marking work");
}

static void follow_event(dn_stream *stream, dn_event *event)
{
    dn_cuda_check(stream, cudaStreamWaitEvent(dn_cuda_enter(stream), as_cuda(event)),
                  "ordering work");
}

static dn_status wait_event(dn_event *event, dn_error *err)
{
    const cudaError_t result = cudaEventSynchronize(as_cuda(event));
    return result == cudaSuccess ? DN_OK : fail(err, result, "running kernels");
}

static void wait_stream(dn_stream *stream)
{
    dn_cuda_check(stream, cudaStreamSynchronize(dn_cuda_enter(stream)), "running kernels");
}

const dn_backend dn_backend_cuda = {
    .shares_host_memory = false,
    .list = list,
    .open = open_stream,
    .close = close_stream,
    .alloc = alloc_device,
    .free = free_device,
    .alloc_pinned = alloc_pinned,
    .free_pinned = free_pinned,
    .copy = copy_rows,
    .zero = zero,
    .event_open = open_event,
    .event_close = close_event,
    .event_record = record_event,
    .event_follow = follow_event,
    .event_wait = wait_event,
    .wait = wait_stream,
};
