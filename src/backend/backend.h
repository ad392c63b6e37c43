/* Devices, and the streams that run work on them. The CPU is a device like any other. */
#ifndef DN_BACKEND_BACKEND_H
#define DN_BACKEND_BACKEND_H

#include <stddef.h>

#include "base/error.h"
#include "kernel/list.h"

enum {
    DN_MAX_DEVICES = 32
};

struct dn_event;

struct dn_device {
    const struct dn_backend *backend;
    const struct dn_kernels *kernels;
    int index;             /* CUDA's device number */
    char name[16];         /* "cpu" or "cuda:0" */
    char description[256]; /* the model, or the instruction set */
    size_t memory_bytes;
};

/* An ordered queue of work, used by one thread at a time. It keeps its first error, skips later
 * work, and reports the error at the next wait. */
struct dn_stream {
    struct dn_device device;
    void *handle; /* the back end's own; a cudaStream_t on CUDA */
    struct dn_error error;
};

/* Rows of bytes, between any two of device, pinned and ordinary memory. */
struct dn_copy {
    void *to;
    const void *from;
    size_t to_stride_bytes, from_stride_bytes, row_bytes, rows;
};

struct dn_backend {
    bool shares_host_memory; /* kernels take ordinary pointers, so copies can be left out */

    /* Fills in up to capacity devices and returns how many. */
    int (*list)(struct dn_device *devices, int capacity);
    void (*open)(struct dn_stream *stream, int threads);
    void (*close)(struct dn_stream *stream);

    /* Device memory, aligned to 256 bytes. NULL, and an error in the stream, when there is none. */
    void *(*alloc)(struct dn_stream *stream, size_t bytes);
    void (*free)(struct dn_stream *stream, void *memory);
    /* Host memory that copies do not block on, and that kernels may read and write. It is handed
     * out again as soon as it is freed, so wait for the stream first. */
    void *(*alloc_pinned)(struct dn_stream *stream, size_t bytes);
    void (*free_pinned)(struct dn_stream *stream, void *memory);

    void (*copy)(struct dn_stream *stream, const struct dn_copy *copy);
    void (*zero)(struct dn_stream *stream, void *memory, size_t bytes);

    struct dn_event *(*event_open)(struct dn_stream *stream);
    void (*event_close)(struct dn_event *event);
    /* Marks the work enqueued so far. */
    void (*event_record)(struct dn_stream *stream, struct dn_event *event);
    /* Holds the stream's later work, not the host, until the mark is reached. */
    void (*event_follow)(struct dn_stream *stream, struct dn_event *event);
    /* Sleeps until the mark is reached. Any thread may call it. */
    enum dn_status (*event_wait)(struct dn_event *event, struct dn_error *err);

    void (*wait)(struct dn_stream *stream);
};

/* Enqueues a kernel: DN_RUN(stream, pack, &args). */
#define DN_RUN(stream, kernel, args)                                                               \
    ((stream)->error.status ? (void)0 : (stream)->device.kernels->kernel(stream, args))

/* Every GPU, then the CPU. This starts CUDA, so the daemon's own process never calls it. */
int dn_devices_list(struct dn_device devices[DN_MAX_DEVICES]);

/* The CPU once for each instruction set that it can run, fastest first. */
int dn_devices_list_cpu(struct dn_device *devices, int capacity);

/* name is "auto" (the first GPU, or else the CPU), "cpu", "cuda" or "cuda:N". */
enum dn_status dn_device_find(const char *name, struct dn_device *device, struct dn_error *err);

/* threads is how many the CPU's kernels use; 0 is one for each core. */
enum dn_status dn_stream_open(struct dn_stream *stream, const struct dn_device *device, int threads,
                              struct dn_error *err);
void dn_stream_close(struct dn_stream *stream);

/* Sleeps until all enqueued work is done, then hands over the stream's error and clears it. */
enum dn_status dn_stream_wait(struct dn_stream *stream, struct dn_error *err);

#endif
