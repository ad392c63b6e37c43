/* Finishing a frame on the CPU. A task is a band of one plane. */
#include "backend/cpu.h"
#include "kernel/collab.h"

enum {
    BAND_ROWS = 32
};

/* The weight of each sample in a row: that of every block over it, times the window there. columns
 * has 8 zeros before it. */
static void spread_weights(const uint32_t *weights, const struct dn_plane *plane, int y,
                           float *restrict columns, float *restrict row)
{
    const int width = plane->width;
    const uint32_t *above[8];
    float share[8];
    for (int i = 0; i < 8; i++) {
        above[i] = weights + (ptrdiff_t)dn_max(y - i, 0) * plane->stride_px;
        share[i] = y < i ? 0 : dn_window_at(i);
    }
#pragma omp simd
    for (int x = 0; x < width; x++) {
        float sum = 0;
        DN_UNROLL
        for (int i = 0; i < 8; i++)
            sum += share[i] * (float)(int32_t)above[i][x];
        columns[x] = sum;
    }
#pragma omp simd
    for (int x = 0; x < width; x++) {
        float sum = 0;
        DN_UNROLL
        for (int i = 0; i < 8; i++)
            sum += dn_window_at(i) * columns[x - i];
        row[x] = sum;
    }
}

DN_INLINE void finish_row(const struct dn_finish_args *args, int p, int y,
                          const float *restrict weights, bool pilot)
{
    const struct dn_plane *plane = &args->noisy.plane[p];
    const uint16_t *restrict noisy = dn_row(plane, y);
    const uint32_t *restrict removed = args->sums[p].removed + (ptrdiff_t)y * plane->stride_px;
    uint16_t *restrict out = dn_row(&args->out.plane[p], y);
    const int width = plane->width, depth = args->depth;
#pragma omp simd
    for (int x = 0; x < width; x++)
        out[x] = dn_finish_sample(noisy[x], removed[x], weights[x], dn_dither(x, y), depth, pilot);
}

static void finish_band(const void *context, int task, void *scratch)
{
    const struct dn_finish_args *args = context;
    const int p = task % args->planes, top = task / args->planes * BAND_ROWS;
    const struct dn_plane *plane = &args->noisy.plane[p];
    float *columns = (float *)memset(scratch, 0, 16 * sizeof(float)) + 16;
    float *weights = columns + plane->stride_px;
    for (int y = top; y < dn_min(top + BAND_ROWS, plane->height); y++) {
        spread_weights(args->sums[p].weights, plane, y, columns, weights);
        if (args->pilot)
            finish_row(args, p, y, weights, true);
        else
            finish_row(args, p, y, weights, false);
        const ptrdiff_t start = (ptrdiff_t)y * plane->stride_px;
        memset(args->sums[p].removed + start, 0, plane->width * sizeof(uint32_t));
        memset(args->stale[p] + start, 0, plane->width * sizeof(uint32_t));
    }
}

void DN_CPU(finish)(struct dn_stream *stream, const struct dn_finish_args *args)
{
    dn_cpu_run(stream, args->planes * dn_div_up(args->noisy.plane[0].height, BAND_ROWS),
               finish_band, args);
}
