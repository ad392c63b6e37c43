/* A quick look at each new frame, from which cuts, repeats and changes in noise are told. */
#ifndef DN_KERNEL_SURVEY_H
#define DN_KERNEL_SURVEY_H

#include "kernel/common.h"

/* A square of one plane, in 8-bit codes. */
struct dn_cell {
    float mean;
    float grain;  /* the standard deviation that white noise would need to give its finest detail */
    float change; /* mean squared difference from the previous frame */
};

struct dn_survey_args {
    struct dn_frame frame, previous;
    struct dn_cell *cells[DN_MAX_PLANES]; /* row by row */
    int planes;
    int side; /* of a cell in every plane; a multiple of 8 */
    float to_8_bits;
};

/* The finest diagonal detail of a 2x2 group, given its top row and then its bottom row. */
DN_INLINE float dn_quad_detail(float a, float b, float c, float d)
{
    const float detail = a - b - c + d;
    return detail * detail;
}

/* From sums over whole 2x2 groups; one that crosses the plane's edge repeats the last samples. */
DN_INLINE struct dn_cell dn_cell_from_sums(const struct dn_survey_args *args, int width, int height,
                                           float sum, float detail, float change)
{
    const float per_sample = 1.0f / (float)(dn_align_up(width, 2) * dn_align_up(height, 2));
    const float scale = args->to_8_bits;
    const struct dn_cell cell = {sum * per_sample * scale,
                                 __builtin_sqrtf(detail * per_sample) * scale,
                                 change * per_sample * scale * scale};
    return cell;
}

#endif
