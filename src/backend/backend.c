/* The list of back ends, the choice of a device, and the life of a stream. */
#include "backend/backend.h"

#include <string.h>

#include "backend/cpu.h"

extern const struct dn_backend dn_backend_cuda;

int dn_devices_list(struct dn_device devices[DN_MAX_DEVICES])
{
    int count = 0;
#if DN_HAVE_CUDA
    count = dn_backend_cuda.list(devices, DN_MAX_DEVICES - 1);
#endif
    return count + dn_backend_cpu.list(devices + count, 1);
}

enum dn_status dn_device_find(const char *name, struct dn_device *device, struct dn_error *err)
{
    /* Starting CUDA takes a while, so it is left alone when the CPU is asked for. */
    if (!strcmp(name, "cpu") && dn_backend_cpu.list(device, 1))
        return DN_OK;
    struct dn_device devices[DN_MAX_DEVICES];
    const int count = dn_devices_list(devices);
    const char *wanted = strcmp(name, "cuda") ? name : "cuda:0";
    for (int i = 0; i < count; i++) {
        if (!strcmp(wanted, "auto") || !strcmp(wanted, devices[i].name)) {
            *device = devices[i];
            return DN_OK;
        }
    }
    if (strncmp(wanted, "cuda:", 5) != 0)
        return dn_fail(err, DN_INVALID_FIELD, "device is \"%.100s\"; use auto, cpu or cuda:N",
                       name);
    if (!DN_HAVE_CUDA)
        return dn_fail(err, DN_GPU_FAILURE, "there is no %.100s: this build has no CUDA", wanted);
    return dn_fail(err, DN_GPU_FAILURE, "there is no %.100s: CUDA finds %d usable GPUs", wanted,
                   count - 1);
}

static enum dn_status take_error(struct dn_stream *stream, struct dn_error *err)
{
    if (!stream->error.status)
        return DN_OK;
    *err = stream->error;
    stream->error.status = DN_OK;
    return err->status;
}

enum dn_status dn_stream_open(struct dn_stream *stream, const struct dn_device *device, int threads,
                              struct dn_error *err)
{
    *stream = (struct dn_stream){.device = *device};
    device->backend->open(stream, threads);
    if (!take_error(stream, err))
        return DN_OK;
    dn_stream_close(stream);
    return err->status;
}

void dn_stream_close(struct dn_stream *stream)
{
    if (stream && stream->handle) {
        stream->device.backend->close(stream);
        stream->handle = NULL;
    }
}

enum dn_status dn_stream_wait(struct dn_stream *stream, struct dn_error *err)
{
    stream->device.backend->wait(stream);
    return take_error(stream, err);
}
