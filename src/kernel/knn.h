/* The K nearest neighbours filter of NVIDIA's imageDenoising sample. */
#ifndef DN_KERNEL_KNN_H
#define DN_KERNEL_KNN_H

#include "kernel/group.h"

enum {
    DN_KNN_MAX_RADIUS = 5
};

/* A neighbour counts as alike when its weight is above 0.02, which is 2 to the minus this. */
#define DN_KNN_ALIKE_EXPONENT 5.6438562f
#define DN_KNN_AREA(radius) ((2 * (radius) + 1) * (2 * (radius) + 1))
#define DN_KNN_FALLOFF(radius) (1.44269504f / DN_KNN_AREA(radius))
/* A pixel with this many alike, itself included, is in a smooth area. */
#define DN_KNN_SMOOTH_COUNT(radius) (79 * DN_KNN_AREA(radius) / 100 + 1)

struct dn_knn_args {
    struct dn_frame in, out;
    struct dn_groups groups;
    /* For each group: a weight is 2^-(falloff * |offset|^2 + sum of (scale * difference)^2). */
    float scale[DN_MAX_GROUPS];
    int radius, peak;
    float share[2]; /* of the way to the weighted mean that an edge goes, and a smooth area */

    /* With diagnostic, the one group's decisions are painted into every plane of format. */
    bool diagnostic;
    struct dn_format format;
    uint16_t paint[2][DN_MAX_PLANES]; /* for an edge, and for a smooth area */
};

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
