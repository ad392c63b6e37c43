/* Unpacking and packing on the CPU. */
#include "kernel/convert.h"

#include "backend/cpu.h"

enum {
    BAND_ROWS = 64
};

/* Calls row() with the usual layouts as constants, which lets each copy of its loop vectorise. */
#define WITH_LAYOUT(row, c, ...)                                                                   \
    do {                                                                                           \
        if ((c)->sample_bytes == 1 && (c)->step_bytes == 1)                                        \
            row(layout(c, 1, 1), __VA_ARGS__);                                                     \
        else if ((c)->sample_bytes == 1 && (c)->step_bytes == 2)                                   \
            row(layout(c, 1, 2), __VA_ARGS__);                                                     \
        else if ((c)->sample_bytes == 2 && (c)->step_bytes == 2 && !(c)->big_endian)               \
            row(layout(c, 2, 2), __VA_ARGS__);                                                     \
        else                                                                                       \
            row(*(c), __VA_ARGS__);                                                                \
    } while (0)

DN_INLINE struct dn_channel layout(const struct dn_channel *c, int sample_bytes, int step_bytes)
{
    return (struct dn_channel){c->data, c->stride_bytes, step_bytes, sample_bytes, c->shift, false};
}

DN_INLINE void unpack_row(struct dn_channel c, int y, uint16_t *restrict to, int width, int peak)
{
    const uint8_t *restrict from = c.data + y * c.stride_bytes;
#pragma omp simd
    for (int x = 0; x < width; x++)
        to[x] = dn_channel_read(&c, from + x * c.step_bytes, peak);
}

DN_INLINE void pack_row(struct dn_channel c, int y, const uint16_t *restrict from, int width)
{
    uint8_t *restrict to = c.data + y * c.stride_bytes;
#pragma omp simd
    for (int x = 0; x < width; x++)
        dn_channel_write(&c, to + x * c.step_bytes, from[x]);
}

/* A task is a band of the picture in all planes: packed channels then share their cache lines. */
static int band_start(const struct dn_frame *frame, int plane, int band)
{
    const int bands = dn_div_up(frame->plane[0].height, BAND_ROWS);
    return frame->plane[plane].height * band / bands;
}

static void unpack_band(const void *context, int band, void *scratch)
{
    (void)scratch;
    const struct dn_unpack_args *args = context;
    for (int p = 0; p < args->planes; p++) {
        const struct dn_plane *plane = &args->frame.plane[p];
        const int end = band_start(&args->frame, p, band + 1);
        for (int y = band_start(&args->frame, p, band); y < end; y++)
            WITH_LAYOUT(unpack_row, &args->image.channel[p], y, dn_row(plane, y), plane->width,
                        args->peak);
    }
}

void DN_CPU(unpack)(struct dn_stream *stream, const struct dn_unpack_args *args)
{
    dn_cpu_run(stream, dn_div_up(args->frame.plane[0].height, BAND_ROWS), unpack_band, args);
}

static const uint16_t *finished_row(const struct dn_pack_args *args, int p, int y,
                                    uint16_t *restrict mixed)
{
    const float keep = args->keep[p];
    const uint16_t *restrict source = dn_row(&args->source.plane[p], y);
    if (keep == 1)
        return source;
    const uint16_t *restrict filtered = dn_row(&args->filtered.plane[p], y);
    if (keep == 0)
        return filtered;
    const int width = args->source.plane[p].width;
#pragma omp simd
    for (int x = 0; x < width; x++)
        mixed[x] = dn_keep_grain(filtered[x], source[x], keep);
    return mixed;
}

static void pack_band(const void *context, int band, void *scratch)
{
    const struct dn_pack_args *args = context;
    for (int p = 0; p < args->planes; p++) {
        const int end = band_start(&args->source, p, band + 1);
        for (int y = band_start(&args->source, p, band); y < end; y++) {
            const uint16_t *row = finished_row(args, p, y, scratch);
            WITH_LAYOUT(pack_row, &args->image.channel[p], y, row, args->source.plane[p].width);
        }
    }
}

void DN_CPU(pack)(struct dn_stream *stream, const struct dn_pack_args *args)
{
    dn_cpu_run(stream, dn_div_up(args->source.plane[0].height, BAND_ROWS), pack_band, args);
}

DN_INLINE void opponent_row(struct dn_opponent_args args, bool to_rgb, int y)
{
    const struct dn_plane *from = args.from.plane, *to = args.to.plane;
    const uint16_t *a = dn_row(&from[0], y), *b = dn_row(&from[1], y), *c = dn_row(&from[2], y);
    uint16_t *out0 = dn_row(&to[0], y), *out1 = dn_row(&to[1], y), *out2 = dn_row(&to[2], y);
#pragma omp simd
    for (int x = 0; x < from->width; x++)
        dn_opponent_pixel(&args, to_rgb, a[x], b[x], c[x], &out0[x], &out1[x], &out2[x]);
}

static void opponent_band(const void *context, int band, void *scratch)
{
    (void)scratch;
    const struct dn_opponent_args *args = context;
    for (int y = band_start(&args->from, 0, band); y < band_start(&args->from, 0, band + 1); y++) {
        if (args->to_rgb)
            opponent_row(*args, true, y);
        else
            opponent_row(*args, false, y);
    }
}

void DN_CPU(opponent)(struct dn_stream *stream, const struct dn_opponent_args *args)
{
    dn_cpu_run(stream, dn_div_up(args->from.plane[0].height, BAND_ROWS), opponent_band, args);
}
