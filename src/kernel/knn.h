/* The K nearest neighbours filter of NVIDIA's imageDenoising sample. */
#ifndef DN_KERNEL_KNN_H
#define DN_KERNEL_KNN_H

#include "kernel/group.h"

enum {
    DN_KNN_MAX_RADIUS = 5
};

/* A neighbour counts as alike when its weight is above 0.02, which is 2 to the minus this. */
#define DN_KNN_ALIKE_EXPONENT 5.6438562f

struct dn_knn_args {
    struct dn_frame in, out;
    struct dn_groups groups;
    /* For each group: a weight is 2^-(falloff * |offset|^2 + sum of (scale * difference)^2). */
    float scale[DN_MAX_GROUPS];
    float falloff;
    int radius, peak;
    int smooth_count; /* a pixel with this many alike, itself included, is in a smooth area */
    float lerp;

    /* With diagnostic, the one group's decisions are painted into every plane of format. */
    bool diagnostic;
    struct dn_format format;
    uint16_t paint[2][DN_MAX_PLANES]; /* for an edge, and for a smooth area */
};

/* How much of the way to the weighted mean a pixel goes. */
DN_INLINE float dn_knn_share(float lerp, bool smooth)
{
    return lerp + (float)smooth * (1 - 2 * lerp);
}

/* A chroma sample takes the colour of the first luma sample that it covers. */
DN_INLINE void dn_knn_paint(const struct dn_knn_args *args, int x, int y, bool smooth)
{
    for (int p = 0; p < args->format.planes; p++) {
        const int shift_x = p ? args->format.chroma_shift_x : 0;
        const int shift_y = p ? args->format.chroma_shift_y : 0;
        if (x % (1 << shift_x) == 0 && y % (1 << shift_y) == 0)
            dn_row(&args->out.plane[p], y >> shift_y)[x >> shift_x] = args->paint[smooth][p];
    }
}

#endif
