/* One plane's noise, as the kernels use it. */
#ifndef DN_KERNEL_PROFILE_H
#define DN_KERNEL_PROFILE_H

#include "kernel/common.h"

enum {
    DN_LEVELS = 16
};

/* The variance of coefficient (u, v, t) of an orthonormal 8x8x8 DCT is spectrum[v * 8 + u] *
 * temporal[t] * level[brightness], in 8-bit codes. The first two average 1. */
struct dn_profile {
    float spectrum[64];
    float temporal[8];
    float level[DN_LEVELS];
};

#endif
