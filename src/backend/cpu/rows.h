/* What the CPU's filters share in working on rows of a tile. */
#ifndef DN_BACKEND_CPU_ROWS_H
#define DN_BACKEND_CPU_ROWS_H

#include "kernel/common.h"

/* Calls function(..., channels) with the channel count as a constant. */
#define DN_WITH_CHANNELS(channels, function, ...)                                                  \
    ((channels) == 1   ? function(__VA_ARGS__, 1)                                                  \
     : (channels) == 2 ? function(__VA_ARGS__, 2)                                                  \
                       : function(__VA_ARGS__, 3))

/* count scaled samples from (left, y) on, with clamped reads; some must lie within the width. */
static inline void dn_cpu_load_row(float *restrict to, int count, const struct dn_plane *plane,
                                   int left, int y, float scale)
{
    const uint16_t *restrict from = dn_row(plane, dn_clamp(y, 0, plane->height - 1));
    const int begin = dn_max(-left, 0), end = dn_min(plane->width - left, count);
#pragma omp simd
    for (int x = begin; x < end; x++)
        to[x] = (float)from[left + x] * scale;
    for (int x = 0; x < begin; x++)
        to[x] = to[begin];
    for (int x = end; x < count; x++)
        to[x] = to[end - 1];
}

#endif
