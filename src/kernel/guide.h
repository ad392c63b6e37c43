/* What nlmeans does to its frames before it searches them: smoothing, and undoing motion. */
#ifndef DN_KERNEL_GUIDE_H
#define DN_KERNEL_GUIDE_H

#include "kernel/motion.h"

enum {
    DN_BILATERAL_MAX_RADIUS = 16,
    DN_WARP_MAX_BLOCK = 32,
    DN_WARP_MAX_FRAMES = DN_MAX_TRACK - 1,
    DN_WARP_MAX_PLANES = 2 * DN_MAX_PLANES,
};

/* A neighbour weighs 2^-(falloff * its distance squared + range * its difference squared). */
struct dn_bilateral_args {
    struct dn_plane in[DN_MAX_PLANES], out[DN_MAX_PLANES];
    int channels, radius;
    float falloff, range;
    float gain; /* multiplies the result, which may be deeper */
};

/* Blocks of the motion field, in luma pixels, and how a plane's axis is subsampled. */
struct dn_warp_axis {
    int step, overlap, shift;
};

/* Moves each block of some frames back along its vector, and blends blocks where they overlap. */
struct dn_warp_args {
    struct dn_field field[DN_WARP_MAX_FRAMES];
    const uint16_t *from[DN_WARP_MAX_FRAMES][DN_WARP_MAX_PLANES];
    uint16_t *to[DN_WARP_MAX_FRAMES][DN_WARP_MAX_PLANES];
    int frames, planes;
    int width, height, stride_px;
    struct dn_warp_axis x, y;
};

/* How far the middle of a pixel lies into a block, in halves of a luma pixel. */
DN_INLINE int dn_warp_depth(struct dn_warp_axis axis, int pixel, int block)
{
    return ((2 * pixel + 1) << axis.shift) + axis.overlap - 2 * axis.step * block;
}

/* The blocks over a pixel are this one and those before it, as long as they cover it. */
DN_INLINE int dn_warp_last_block(struct dn_warp_axis axis, int pixel)
{
    return dn_warp_depth(axis, pixel, 0) / (2 * axis.step);
}

DN_INLINE bool dn_warp_covers(struct dn_warp_axis axis, int pixel, int block)
{
    return (unsigned)dn_warp_depth(axis, pixel, block) < 2U * (axis.step + axis.overlap);
}

/* A raised cosine from a block's edge across the overlap, or up to its middle; 1 further in. */
DN_INLINE float dn_warp_weight(struct dn_warp_axis axis, int depth)
{
    const int side = axis.step + axis.overlap;
    const int edge = dn_min(depth, 2 * side - depth), ramp = dn_min(2 * axis.overlap, side);
    if (edge >= ramp)
        return 1;
    const float t = (float)edge / (float)ramp, t2 = t * t;
    const float sine = t * (1.570791f + t2 * (-0.645893f + t2 * (0.079434f - t2 * 0.004333f)));
    return sine * sine;
}

/* A vector in a subsampled plane. Neighbouring blocks round halves in opposite ways, so that their
 * blend lands in between. */
DN_INLINE int dn_warp_shift(struct dn_warp_axis axis, int luma_pixels, int column, int row)
{
    return (luma_pixels + (((1 << axis.shift) - 1 + ((column + row) & 1)) >> 1)) >> axis.shift;
}

#endif
