/* Streams, and the moving of clips through a denoiser. */
#include "kernel/rig.h"

#include <check.h>
#include <stdio.h>
#include <string.h>

#include "filter/denoiser.h"
#include "filter/filter.h"

static struct dn_stream streams[8];
static int stream_count;

int rig_stream_count(void)
{
    if (stream_count)
        return stream_count;
    struct dn_device devices[4 + DN_MAX_DEVICES];
    int count = dn_devices_list_cpu(devices, 4);
    count += dn_devices_list(devices + count) > 1;
    for (; stream_count < count; stream_count++) {
        /* Each stream has another thread count, which must not change a result. */
        struct dn_error err;
        if (dn_stream_open(&streams[stream_count], &devices[stream_count], 2 + stream_count, &err))
            ck_abort_msg("%s", err.message);
    }
    return stream_count;
}

struct dn_stream *rig_stream(int index)
{
    ck_assert_int_lt(index, rig_stream_count());
    return &streams[index];
}

static void wait_for(struct dn_stream *stream)
{
    struct dn_error err;
    if (dn_stream_wait(stream, &err))
        ck_abort_msg("%s", err.message);
}

static void copy_plane(struct dn_stream *stream, const struct dn_plane *to,
                       const struct dn_plane *from)
{
    stream->device.backend->copy(
        stream, &(struct dn_copy){to->data, from->data, to->stride_px * sizeof(uint16_t),
                                  from->stride_px * sizeof(uint16_t),
                                  from->width * sizeof(uint16_t), from->height});
}

struct dn_plane rig_upload(struct dn_arena *arena, const struct dn_plane *host)
{
    const struct dn_plane plane = dn_arena_plane(arena, host->width, host->height);
    copy_plane(arena->stream, &plane, host);
    wait_for(arena->stream);
    return plane;
}

void rig_download(struct dn_stream *stream, void *to, const void *from, size_t bytes)
{
    stream->device.backend->copy(stream, &(struct dn_copy){to, from, bytes, bytes, bytes, 1});
    wait_for(stream);
}

struct dn_denoise rig_settings(const char *words)
{
    struct dn_denoise denoise;
    struct dn_error err;
    char name[64], value[64];
    const bool named = sscanf(words, "algorithm=%63s", value) == 1;
    if (dn_denoise_init(&denoise, named ? value : NULL, &err))
        ck_abort_msg("%s", err.message);
    for (int used; sscanf(words, " %63[^=]=%63s%n", name, value, &used) == 2; words += used) {
        const struct dn_param *common = dn_param_find(dn_denoise_params, name);
        const struct dn_param *own = dn_param_find(denoise.filter->params, name);
        if (!common && !own)
            ck_assert_str_eq(name, "algorithm");
        else if (common ? dn_param_set_text(common, &denoise, value, &err)
                        : dn_param_set_text(own, denoise.options, value, &err))
            ck_abort_msg("%s", err.message);
    }
    return denoise;
}

static struct dn_image image_of(const struct dn_frame *frame)
{
    struct dn_image image;
    for (int p = 0; p < DN_MAX_PLANES; p++)
        image.channel[p] = (struct dn_channel){.data = (uint8_t *)frame->plane[p].data,
                                               .stride_bytes = frame->plane[p].stride_px * 2,
                                               .step_bytes = 2,
                                               .sample_bytes = 2};
    return image;
}

void rig_copy_frame(struct dn_stream *stream, const struct dn_frame *to,
                    const struct dn_frame *from)
{
    for (int p = 0; p < DN_MAX_PLANES && from->plane[p].data; p++)
        copy_plane(stream, &to->plane[p], &from->plane[p]);
}

static void pass_through(struct dn_denoiser *denoiser, struct dn_arena *arena,
                         const struct rig_job *job, struct clip *out)
{
    const struct dn_frame picture = dn_arena_frame(arena, &out->format);
    const struct dn_frame reference = dn_arena_frame(arena, &out->format);
    const struct dn_image picture_image = image_of(&picture), guide_image = image_of(&reference);
    int pulled = 0;
    for (int n = 0; n <= out->count; n++) {
        if (n == out->count) {
            dn_denoiser_finish(denoiser);
        } else {
            rig_copy_frame(arena->stream, &picture, &job->input->frame[n]);
            if (job->reference)
                rig_copy_frame(arena->stream, &reference, &job->reference->frame[n]);
            dn_denoiser_push(denoiser, &picture_image, job->reference ? &guide_image : NULL,
                             job->one_bar ? 0 : n);
            ck_assert_int_le(n + 1 - pulled, dn_denoiser_delay(denoiser));
        }
        for (; pulled < out->count && dn_denoiser_ready(denoiser); pulled++) {
            dn_denoiser_pull(denoiser, &picture_image);
            rig_copy_frame(arena->stream, &out->frame[pulled], &picture);
        }
    }
    ck_assert_int_eq(pulled, out->count);
    ck_assert(!dn_denoiser_ready(denoiser));
}

struct clip rig_denoise(struct dn_stream *stream, struct rig_job *job)
{
    const struct dn_denoise denoise = rig_settings(job->settings);
    const struct dn_denoiser_setup setup = {stream, &denoise, job->input->format, job->interlaced};
    struct dn_denoiser *denoiser;
    struct dn_error err;
    if (dn_denoiser_open(&denoiser, &setup, &err))
        ck_abort_msg("%s: %s", job->settings, err.message);
    struct dn_arena arena = {.stream = stream};
    struct clip out = clip_new(job->input->format, job->input->count);
    pass_through(denoiser, &arena, job, &out);
    wait_for(stream);
    if (!dn_denoiser_noise(denoiser, job->sigma))
        job->sigma[0] = job->sigma[1] = job->sigma[2] = -1;
    job->scenes = (int)dn_denoiser_scenes(denoiser);
    dn_arena_free(&arena);
    dn_denoiser_close(denoiser);
    return out;
}
