/* The kernels of the motion search. */
#ifndef DN_KERNEL_MOTION_H
#define DN_KERNEL_MOTION_H

#include "kernel/common.h"

enum {
    DN_MAX_TRACK = 17,
    DN_MAX_LEVELS = 6,
    DN_LEVEL_BORDER_PX = 48, /* room for the largest window, wholly outside, and a word more */
};

/* The picture at p is found at p + vector in the other frame, which may lie outside it. */
struct __attribute__((aligned(4))) dn_vector {
    int16_t x, y;
};

/* Cell (i, j) covers step x step pixels from (i * step, j * step), and is data[j * columns + i]. */
struct dn_field {
    struct dn_vector *data;
    int columns, rows, step;
};

/* One level of a pyramid: 8 bits, with its edges repeated into a border. */
struct dn_level {
    uint8_t *origin; /* pixel (0, 0); it and the stride are multiples of 16 */
    int width, height, stride;
};

/* Level 0 is the plane at 8 bits; a pixel of level n is the mean of 2^n x 2^n of those. */
struct dn_pyramid_args {
    struct dn_plane plane;
    int shift; /* bits to drop */
    int count;
    struct dn_level levels[DN_MAX_LEVELS];
};

/* One pass over one level, from each of two frames to the other; with no data in found[1],
 * from the first only. */
struct dn_match_args {
    struct dn_level frames[2];
    struct dn_field seeds[2], found[2];
    int seed_shift; /* 1 if the seeds come from the level above */
    int radius;     /* above 0: a full search, and no seeds */
    int block;
    int penalty; /* for each pixel away from the predicted vector, in units of the squared error */
};

/* Chains vectors outward from frames[centre], refining each against that frame itself. */
struct dn_track_args {
    struct dn_level frames[DN_MAX_TRACK];
    const struct dn_vector
        *links[DN_MAX_TRACK]; /* to frame k from its neighbour nearer the centre */
    struct dn_field found[DN_MAX_TRACK];
    int count, centre;
    int block, penalty;
};

DN_INLINE uint8_t dn_level_mean(int sum, int level)
{
    return (uint8_t)((sum + (1 << 2 * level) / 2) >> 2 * level);
}

/* The vector of a cell, or of the nearest one that exists. */
DN_INLINE struct dn_vector dn_field_cell(const struct dn_field *field, int column, int row)
{
    return field->data[dn_clamp(row, 0, field->rows - 1) * field->columns +
                       dn_clamp(column, 0, field->columns - 1)];
}

/* The window of one cell, and where it lies with no motion in the frame that is searched. */
struct dn_probe {
    const uint8_t *window, *searched;
    int stride, block;
    int low_x, high_x, low_y, high_y; /* vectors that keep it within reach of the picture */
};

#endif
