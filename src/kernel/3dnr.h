/* The block filter of libXCam's 3D noise reduction. */
#ifndef DN_KERNEL_3DNR_H
#define DN_KERNEL_3DNR_H

#include "kernel/group.h"

enum {
    DN_3DNR_SIDE = 4,
    DN_3DNR_SAMPLES = DN_3DNR_SIDE * DN_3DNR_SIDE,
    DN_3DNR_PIVOT = 2 * DN_3DNR_SIDE + 1, /* the sample that a block's texture is measured from */
    DN_3DNR_MAX_FRAMES = 3,
};

struct dn_nr3d_args {
    struct dn_frame in[DN_3DNR_MAX_FRAMES]; /* the frame to filter, then earlier ones */
    int inputs;
    /* Unrounded outputs, with the input's strides: the last one, which is searched after the
     * inputs, and where this one goes. Either may be NULL. */
    const float *last[DN_MAX_PLANES];
    float *next[DN_MAX_PLANES];
    struct dn_frame out;

    struct dn_groups groups;
    float gain[DN_MAX_GROUPS];    /* a weight is 2^-(gain * sum of squared differences) */
    float texture[DN_MAX_GROUPS]; /* the sum of distances from the pivots that doubles the gain */
    int peak;
};

DN_INLINE int dn_3dnr_frames(const struct dn_nr3d_args *args)
{
    return args->inputs + (args->last[0] != NULL);
}

DN_INLINE float dn_3dnr_gain(const struct dn_nr3d_args *args, int group, float texture)
{
    return args->gain[group] * (float)(1 + (texture >= args->texture[group]));
}

#endif
