/* Measures the noise: takes samples along the motion, and has a profile fitted to each plane's. */
#include "filter/noise.h"

#include <math.h>

#include "filter/motion.h"
#include "filter/noise_fit.h"

enum {
    MOST_SAMPLES = 8192
};

struct dn_noise_meter {
    struct dn_stream *stream;
    struct dn_format format;
    struct dn_motion *motion;
    struct dn_event *done;
    struct dn_sample_args planes[DN_MAX_PLANES];
    struct dn_ranked *ranks;
};

static void set_dct(float matrix[64], int size)
{
    for (int k = 0; k < size; k++)
        for (int i = 0; i < size; i++)
            matrix[k * 8 + i] =
                (float)(sqrt((k ? 2.0 : 1.0) / size) * cos(M_PI * k * (i + 0.5) / size));
}

static void plan_samples(struct dn_sample_args *args, struct dn_arena *arena,
                         const struct dn_format *format, int p)
{
    const int width = dn_plane_width(format, p), height = dn_plane_height(format, p);
    int spacing = 8;
    while (dn_div_up(width, spacing) * dn_div_up(height, spacing) >
           (p ? MOST_SAMPLES / 2 : MOST_SAMPLES))
        spacing++;
    args->columns = dn_div_up(width, spacing);
    args->rows = dn_div_up(height, spacing);
    args->shift_x = p ? format->chroma_shift_x : 0;
    args->shift_y = p ? format->chroma_shift_y : 0;
    args->to_8_bits = ldexpf(1, 8 - format->depth);
    args->samples = dn_arena_pinned(arena, sizeof *args->samples * args->columns * args->rows);
    set_dct(args->space, 8);
}

struct dn_noise_meter *dn_noise_meter_open(struct dn_arena *arena, const struct dn_format *format)
{
    struct dn_noise_meter *meter = dn_arena_host(arena, sizeof *meter);
    if (!meter)
        return NULL;
    struct dn_motion_setup motion = dn_motion_usual(format, DN_NOISE_FRAMES);
    motion.forward_only = true;
    meter->stream = arena->stream;
    meter->format = *format;
    meter->motion = dn_motion_open(arena, &motion);
    meter->done = dn_arena_event(arena);
    meter->ranks = dn_arena_host(arena, MOST_SAMPLES * sizeof *meter->ranks);
    for (int t = 0; t < DN_NOISE_FRAMES; t++)
        meter->planes[0].tracks[t] = dn_motion_new_field(meter->motion, arena);
    for (int p = 0; p < format->planes; p++) {
        meter->planes[p] = meter->planes[0];
        plan_samples(&meter->planes[p], arena, format, p);
    }
    return meter;
}

void dn_noise_measure(struct dn_noise_meter *meter, const struct dn_frame *frames, int count,
                      float rough_sigma, struct dn_noise *noise)
{
    struct dn_stream *stream = meter->stream;
    for (int t = 0; t < count; t++)
        dn_motion_add(meter->motion, t, &frames[t].plane[0], rough_sigma, t > 0);
    dn_motion_track(meter->motion, 0, 0, count, meter->planes[0].tracks);
    for (int p = 0; p < meter->format.planes; p++) {
        struct dn_sample_args *args = &meter->planes[p];
        args->count = count;
        args->luma = frames[0].plane[0];
        for (int t = 0; t < count; t++)
            args->frames[t] = frames[t].plane[p];
        set_dct(args->time, count);
        DN_RUN(stream, sample, args);
    }
    stream->device.backend->event_record(stream, meter->done);
    dn_noise_set_white(noise, 0);
    if (stream->error.status || stream->device.backend->event_wait(meter->done, &stream->error))
        return;
    for (int p = 0; p < meter->format.planes; p++) {
        const struct dn_sample_args *args = &meter->planes[p];
        const struct dn_samples samples = {args->samples, args->columns * args->rows, count,
                                           meter->ranks};
        noise->variance[p] = dn_noise_fit(&samples, &noise->plane[p]);
    }
}

static void fill(float *values, int count, float value)
{
    for (int i = 0; i < count; i++)
        values[i] = value;
}

void dn_noise_set_white(struct dn_noise *noise, float sigma)
{
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        fill(noise->plane[p].spectrum, 64, 1);
        noise->plane[p].coded = 0;
        fill(noise->plane[p].level, DN_LEVELS, sigma * sigma);
        noise->variance[p] = sigma * sigma;
    }
}

float dn_noise_for_motion(const struct dn_noise *noise)
{
    return sqrtf(noise->variance[0]) * (1 + 0.6f * noise->plane[0].coded);
}

static void blend(float *values, const float *target, int count, float share)
{
    for (int i = 0; i < count; i++)
        values[i] += share * (target[i] - values[i]);
}

void dn_noise_blend(struct dn_noise *noise, const struct dn_noise *target, float share)
{
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        blend(noise->plane[p].spectrum, target->plane[p].spectrum, 64, share);
        blend(&noise->plane[p].coded, &target->plane[p].coded, 1, share);
        blend(noise->plane[p].level, target->plane[p].level, DN_LEVELS, share);
    }
    blend(noise->variance, target->variance, DN_MAX_PLANES, share);
}
