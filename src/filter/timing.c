/* Feeds denoisers an endless noisy clip, in which the camera sways and an object crosses it. */
#include "filter/timing.h"

#include <math.h>
#include <stdlib.h>

#include "backend/arena.h"
#include "base/clock.h"
#include "base/pool.h"
#include "kernel/common.h"

enum {
    CLIP_FRAMES = 20,
    ROUNDS = 3
};

struct feeder {
    struct dn_stream stream;
    struct dn_arena arena;
    struct dn_denoiser *denoiser;
    struct dn_image out;
    int64_t pushed;
    struct dn_error error;
};

struct rig {
    const struct dn_timing *timing;
    struct dn_image clip[CLIP_FRAMES];
    struct feeder *feeders;
    int frames; /* for each feeder to make in a round */
};

static uint32_t scramble(uint32_t x)
{
    x = (x ^ x >> 16) * 0x21f0aaad;
    return (x ^ x >> 15) * 0x735a2d97;
}

static int blotches(uint32_t x, uint32_t y, int size_bits)
{
    return (int)(scramble((x >> size_bits) + (y >> size_bits) * 7919) >> 24) - 128;
}

/* In 1/256 of an 8-bit code. The noise is the sum of four bytes, scaled to a sigma of 6. */
static int sample(int x, int y, uint32_t noise_seed)
{
    const uint32_t r = scramble(noise_seed);
    const int noise = (int)((r & 255) + (r >> 8 & 255) + (r >> 16 & 255) + (r >> 24)) - 510;
    return 32768 + 90 * blotches(x, y, 7) + 50 * blotches(x + y / 2, y, 4) +
           12 * blotches(x, y, 2) + noise * 21 / 2;
}

static struct dn_image lay_out(const struct dn_format *format, uint8_t *memory, size_t *bytes)
{
    struct dn_image image = {0};
    const int size = format->depth > 8 ? 2 : 1;
    *bytes = 0;
    for (int p = 0; p < format->planes; p++) {
        const int stride = dn_align_up(dn_plane_width(format, p) * size, 64);
        image.channel[p] = (struct dn_channel){.data = memory ? memory + *bytes : NULL,
                                               .stride_bytes = stride,
                                               .step_bytes = size,
                                               .sample_bytes = size};
        *bytes += (size_t)stride * dn_plane_height(format, p);
    }
    return image;
}

static void paint(const struct dn_format *format, const struct dn_channel *channel, int p, int n)
{
    const double turn = 2 * M_PI * n / CLIP_FRAMES;
    const int sway_x = 1000 + (int)(14 * sin(turn)), sway_y = 1000 + (int)(6 * cos(turn));
    const int width = dn_plane_width(format, p), height = dn_plane_height(format, p);
    for (int y = 0; y < height; y++) {
        uint8_t *row = channel->data + y * channel->stride_bytes;
        for (int x = 0; x < width; x++) {
            const bool object = 3 * x / width == 1 && 2 * y / height == 1;
            const int u = (p ? x << format->chroma_shift_x : x) + (object ? -2 : 1) * sway_x;
            const int v = (p ? y << format->chroma_shift_y : y) + sway_y + 5000 * p;
            const int code =
                sample(u, v, ((n * 3U + p) * height + y) * width + x) >> (16 - format->depth);
            row[x * channel->step_bytes] = (uint8_t)code;
            if (channel->sample_bytes > 1)
                row[2 * x + 1] = (uint8_t)(code >> 8);
        }
    }
}

static enum dn_status make_clip(struct rig *rig, struct dn_error *err)
{
    const struct dn_format *format = &rig->timing->format;
    struct dn_arena *arena = &rig->feeders[0].arena;
    size_t bytes;
    lay_out(format, NULL, &bytes);
    uint8_t *host = dn_arena_host(arena, bytes);
    for (int n = 0; host && n < CLIP_FRAMES; n++) {
        const struct dn_image image = lay_out(format, host, &bytes);
        for (int p = 0; p < format->planes; p++)
            paint(format, &image.channel[p], p, n);
        uint8_t *memory = dn_arena_device(arena, bytes);
        rig->clip[n] = lay_out(format, memory, &bytes);
        arena->stream->device.backend->copy(
            arena->stream, &(struct dn_copy){memory, host, bytes, bytes, bytes, 1});
        if (dn_stream_wait(arena->stream, err))
            return err->status;
    }
    return dn_stream_wait(arena->stream, err);
}

static enum dn_status open_feeder(const struct dn_timing *timing, struct feeder *feeder,
                                  size_t *device_bytes, struct dn_error *err)
{
    feeder->arena.stream = &feeder->stream;
    const struct dn_denoiser_setup setup = {&feeder->stream, timing->denoise, timing->format,
                                            false};
    if (dn_stream_open(&feeder->stream, &timing->device, timing->threads, err) ||
        dn_denoiser_measure(&setup, device_bytes, err) ||
        dn_denoiser_open(&feeder->denoiser, &setup, err))
        return err->status;
    size_t bytes;
    lay_out(&timing->format, NULL, &bytes);
    feeder->out = lay_out(&timing->format, dn_arena_device(&feeder->arena, bytes), &bytes);
    return dn_stream_wait(&feeder->stream, err);
}

static void feed(const void *context, int index, int thread)
{
    (void)thread;
    const struct rig *rig = context;
    struct feeder *feeder = &rig->feeders[index];
    const bool guided = dn_denoise_reference(rig->timing->denoise);
    for (int made = 0; made < rig->frames; made++) {
        while (!dn_denoiser_ready(feeder->denoiser)) {
            const struct dn_image *image = &rig->clip[feeder->pushed % CLIP_FRAMES];
            dn_denoiser_push(feeder->denoiser, image, guided ? image : NULL, feeder->pushed++);
        }
        dn_denoiser_pull(feeder->denoiser, &feeder->out);
    }
    dn_stream_wait(&feeder->stream, &feeder->error);
}

static double time_round(struct rig *rig, struct dn_pool *pool, int streams, double frames)
{
    rig->frames = (int)fmin(fmax(frames, 2), 1e6);
    const double start = dn_clock_seconds();
    dn_pool_run(pool, streams, feed, rig);
    return (dn_clock_seconds() - start) * 1000 / rig->frames / streams;
}

/* Two short rounds fill the window and find the pace; the figure is the median of three more. */
static double time_streams(struct rig *rig, struct dn_pool *pool, int streams)
{
    time_round(rig, pool, streams, 2);
    const double pace_ms = time_round(rig, pool, streams, 4);
    double ms[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        ms[i] = time_round(rig, pool, streams,
                           rig->timing->seconds * 1000 / ROUNDS / streams / pace_ms);
    return fmax(fmin(ms[0], ms[1]), fmin(fmax(ms[0], ms[1]), ms[2]));
}

static enum dn_status time_rig(struct rig *rig, struct dn_times *times, struct dn_error *err)
{
    const int streams = rig->timing->streams;
    for (int i = 0; i < streams; i++)
        if (open_feeder(rig->timing, &rig->feeders[i], &times->device_bytes, err))
            return err->status;
    struct dn_pool *pool;
    if (make_clip(rig, err) || dn_pool_open(&pool, streams, err))
        return err->status;
    times->alone_ms = time_streams(rig, pool, 1);
    times->shared_ms = streams > 1 ? time_streams(rig, pool, streams) : times->alone_ms;
    dn_pool_close(pool);
    for (int i = 0; i < streams; i++)
        if (rig->feeders[i].error.status)
            return (*err = rig->feeders[i].error).status;
    return DN_OK;
}

enum dn_status dn_time_filter(const struct dn_timing *timing, struct dn_times *times,
                              struct dn_error *err)
{
    struct feeder feeders[DN_TIMING_MAX_STREAMS] = {0};
    struct rig rig = {.timing = timing, .feeders = feeders};
    const enum dn_status status = time_rig(&rig, times, err);
    for (int i = 0; i < timing->streams; i++) {
        dn_denoiser_close(feeders[i].denoiser);
        dn_arena_free(&feeders[i].arena);
        dn_stream_close(&feeders[i].stream);
    }
    return status;
}
