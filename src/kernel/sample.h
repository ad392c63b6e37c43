/* Samples of a scene's noise: 8x8 blocks followed through time, and the energy of their spectra. */
#ifndef DN_KERNEL_SAMPLE_H
#define DN_KERNEL_SAMPLE_H

#include "kernel/motion.h"

enum {
    DN_SAMPLE_FRAMES = 8
};

enum dn_stillness {
    DN_SAMPLE_LIVE,
    DN_SAMPLE_FROZEN, /* some row or column never changes, as under a logo */
    DN_SAMPLE_DRAWN,  /* or has a flat run beside a hard edge, as text and graphics do */
    DN_SAMPLE_BLANK,  /* or is flat and black or white, as in a bar or a clipped highlight */
};

/* Energies are mean squares of orthonormal DCT coefficients, in 8-bit codes. Those whose
 * frequencies u + v + t add up to an even number judge a sample, and the odd ones measure it. Noise
 * in the two sets is independent, so picking the quietest samples does not bias the measurement. */
struct dn_sample {
    float brightness;
    float judged;
    float texture; /* of the block's mean over time */
    float
        sliding; /* the part of the change that a slight shift or fade of that mean would explain */
    float measured[DN_SAMPLE_FRAMES]; /* by temporal frequency, without the coarsest detail */
    enum dn_stillness stillness;
    uint16_t spectrum[64]; /* by spatial frequency: the top halves of floats, 0 where unknown */
};

struct dn_sample_args {
    struct dn_plane frames[DN_SAMPLE_FRAMES];
    struct dn_plane luma;                     /* of the first frame */
    struct dn_field tracks[DN_SAMPLE_FRAMES]; /* from the first frame, in luma pixels */
    int count, shift_x, shift_y;
    int columns, rows; /* of samples, spread evenly over the plane */
    float to_8_bits;
    float space[64], time[64];    /* DCT matrices of size 8 and count, as [frequency * 8 + place] */
    float lift[DN_SAMPLE_FRAMES]; /* what a fade adds to each pixel, by temporal frequency */
    float luma_gain, luma_lift;   /* from the first frame's brightness to its mean over a fade */
    struct dn_sample *samples;
};

/* The lowest temporal frequency that measures the spectrum: slow changes are mostly the picture's.
 */
DN_INLINE int dn_first_measured(int count)
{
    return count >= 4 ? 2 : count > 1;
}

struct dn_sample_work {
    float a[DN_SAMPLE_FRAMES][64], b[DN_SAMPLE_FRAMES][64];
    float luma[64];
    float sliding[DN_SAMPLE_FRAMES][3];      /* by temporal frequency and way */
    float by_column[DN_SAMPLE_FRAMES][2][8]; /* energy by t, by judged or measured, and by u */
};

/* The steps below run in order. Each does the items first, first + stride and so on, so that one
 * CPU thread can take them all, and a block of GPU threads can share them with a barrier in
 * between. */

DN_INLINE void dn_sample_load(const struct dn_sample_args *args, int index,
                              struct dn_sample_work *work, int first, int stride)
{
    const int spare_x = dn_max(args->frames[0].width - 8, 0);
    const int spare_y = dn_max(args->frames[0].height - 8, 0);
    const int left = index % args->columns * spare_x / dn_max(args->columns - 1, 1);
    const int top = index / args->columns * spare_y / dn_max(args->rows - 1, 1);
    for (int t = 0; t < args->count; t++) {
        const struct dn_place at =
            dn_follow(&args->tracks[t], &args->frames[t], args->shift_x, args->shift_y, left, top);
        for (int i = first; i < 64; i += stride)
            work->a[t][i] = args->to_8_bits *
                            (float)dn_sample_clamped(&args->frames[t], at.x + i % 8, at.y + i / 8);
    }
    for (int i = first; i < 64; i += stride)
        work->luma[i] =
            args->to_8_bits * (float)dn_sample_clamped(&args->luma, (left + i % 8) << args->shift_x,
                                                       (top + i / 8) << args->shift_y);
}

DN_INLINE bool dn_line_is_drawn(const float *line, int step)
{
    float low = line[0], high = line[0];
    int run = 1, longest = 1;
    for (int i = step; i < 8 * step; i += step) {
        low = dn_min_positive(low, line[i]);
        high = dn_max_positive(high, line[i]);
        run = line[i] == line[i - step] ? run + 1 : 1;
        longest = dn_max(longest, run);
    }
    return longest >= 4 && high - low > 64;
}

/* Items are the 8 rows and the 8 columns. A still has no frames to compare, so flat counts as
 * frozen. */
DN_INLINE enum dn_stillness dn_sample_stillness(const struct dn_sample_args *args,
                                                const struct dn_sample_work *work, int first,
                                                int stride)
{
    int worst = DN_SAMPLE_LIVE;
    for (int line = first; line < 16; line += stride) {
        const int start = line < 8 ? line * 8 : line - 8, step = line < 8 ? 1 : 8;
        const int end = start + 8 * step;
        bool frozen = args->count > 1, ever_flat = false;
        for (int t = 0; t < args->count; t++) {
            bool flat = true;
            for (int i = start + step; i < end && flat; i += step)
                flat = work->a[t][i] == work->a[t][start];
            for (int i = start; i < end && frozen; i += step)
                frozen = work->a[t][i] == work->a[0][i];
            ever_flat |= flat;
        }
        if (ever_flat && (work->luma[start] < 26 || work->luma[start] > 232))
            worst = DN_SAMPLE_BLANK;
        else if (dn_line_is_drawn(&work->a[0][start], step))
            worst = dn_max(worst, DN_SAMPLE_DRAWN);
        else if (frozen || (ever_flat && args->count == 1))
            worst = dn_max(worst, DN_SAMPLE_FROZEN);
    }
    return (enum dn_stillness)worst;
}

DN_INLINE void dn_sample_along_time(const struct dn_sample_args *args, struct dn_sample_work *work,
                                    int first, int stride)
{
    for (int k = 0; k < args->count; k++) {
        for (int i = first; i < 64; i += stride)
            work->b[k][i] = -args->lift[k];
        for (int t = 0; t < args->count; t++)
            for (int i = first; i < 64; i += stride)
                work->b[k][i] += args->time[k * 8 + t] * work->a[t][i];
    }
}

/* The energy of each temporal frequency that lies along the mean block's gradient, across or down,
 * or along its own contrast, as in a fade. */
DN_INLINE void dn_sample_sliding(const struct dn_sample_args *args, struct dn_sample_work *work,
                                 int first, int stride)
{
    for (int item = first; item < 3 * args->count; item += stride) {
        const int t = item / 3, way = item % 3, step = way == 2 ? 0 : way ? 8 : 1;
        float along = 0, length = 1e-6f, mean = 0;
        for (int i = 0; i < 64 && way == 2; i++)
            mean += work->b[0][i] / 64;
#pragma omp simd reduction(+ : along, length)
        for (int i = step; i < 64 - step; i++) {
            const float inside = (float)(way || (i + 1) % 8 > 1);
            const float slope =
                inside * (work->b[0][i + step] - (float)(way < 2) * work->b[0][i - step] - mean);
            along += slope * work->b[t][i];
            length += slope * slope;
        }
        work->sliding[t][way] = along * along / length / (way < 2 ? 48 : 90);
    }
}

/* Transforms the columns of each block and transposes it, so two calls do both directions. */
DN_INLINE void dn_sample_along_space(const struct dn_sample_args *args, float (*from)[64],
                                     float (*to)[64], int first, int stride)
{
    for (int item = first; item < args->count * 8; item += stride) {
        const int t = item / 8, k = item % 8;
        float sums[8] = {0};
        for (int y = 0; y < 8; y++)
            for (int x = 0; x < 8; x++)
                sums[x] += args->space[k * 8 + y] * from[t][y * 8 + x];
        for (int x = 0; x < 8; x++)
            to[t][x * 8 + k] = sums[x];
    }
}

DN_INLINE void dn_sample_energies(const struct dn_sample_args *args, struct dn_sample_work *work,
                                  struct dn_sample *sample, int first, int stride)
{
    for (int i = first; i < 64; i += stride) {
        float sum = 0, terms = 0;
        const int lowest = dn_first_measured(args->count);
        for (int t = lowest + !((i % 8 + i / 8 + lowest) & 1); t < args->count; t += 2) {
            sum += work->b[t][i] * work->b[t][i];
            terms += 1;
        }
        sample->spectrum[i] = (uint16_t)((dn_float_bits(terms ? sum / terms : 0) + 0x8000) >> 16);
    }
    for (int item = first; item < args->count * 16; item += stride) {
        const int t = item / 16, odd = item / 8 % 2, u = item % 8;
        float sum = 0;
        const int coarsest = odd && t ? 3 : 1;
        for (int v = (u + t + odd) & 1; v < 8; v += 2)
            sum += u + v >= coarsest ? work->b[t][v * 8 + u] * work->b[t][v * 8 + u] : 0;
        work->by_column[t][odd][u] = sum / 32;
    }
}

DN_INLINE void dn_sample_sum_up(const struct dn_sample_args *args,
                                const struct dn_sample_work *work, enum dn_stillness stillness,
                                struct dn_sample *sample)
{
    float brightness = 0, judged = 0, texture = 0, sliding = 0;
    for (int i = 0; i < 64; i++)
        brightness += work->luma[i];
    for (int t = 0; t < args->count; t++) {
        float even = 0, odd = 0;
        for (int u = 0; u < 8; u++) {
            even += work->by_column[t][0][u];
            odd += work->by_column[t][1][u];
        }
        texture = t ? texture : (even + odd) / 2;
        judged += t || args->count == 1 ? even : 0;
        sliding += t >= dn_first_measured(args->count)
                       ? work->sliding[t][0] + work->sliding[t][1] + work->sliding[t][2]
                       : 0;
        sample->measured[t] = odd;
    }
    brightness = args->luma_gain * brightness / 64 + args->luma_lift;
    sample->brightness = brightness > 0 ? brightness : 0;
    sample->judged = judged / (float)dn_max(args->count - 1, 1);
    sample->texture = texture;
    sample->sliding = sliding / (float)(args->count - dn_first_measured(args->count));
    sample->stillness = stillness;
}

#endif
