/* One plane's noise, as the kernels use it. */
#ifndef DN_KERNEL_PROFILE_H
#define DN_KERNEL_PROFILE_H

#include "kernel/common.h"

enum {
    DN_LEVELS = 64
};

/* The variance of coefficient (u, v, t) of an orthonormal 8x8x8 DCT is spectrum[v * 8 + u] *
 * level[dn_level_of(brightness)], in 8-bit codes. spectrum averages about 1. */
struct dn_profile {
    float spectrum[64];
    float level[DN_LEVELS];
    /* From 0, for noise that is fresh in every frame, to 1 for noise that has been through a lossy
     * codec, which freezes it from frame to frame and leaves it patchy. */
    float coded;
};

/* brightness is the luma in 8-bit codes, for the noise of every plane. */
DN_INLINE int dn_level_of(float brightness)
{
    return dn_clamp((int)(brightness * ((float)DN_LEVELS / 256)), 0, DN_LEVELS - 1);
}

#endif
