/* The kernels of the motion search. */
#ifndef DN_KERNEL_MOTION_H
#define DN_KERNEL_MOTION_H

#include "kernel/common.h"

enum {
    DN_MAX_TRACK = 17,
    DN_MAX_SIMILAR = 7,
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
    int shift;      /* bits to drop */
    int gain, lift; /* in 1/256, and in 1/256 of the plane's codes: they undo a fade */
    int blank_step; /* for dn_blank_pattern */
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

enum {
    DN_BLANK_RUN = 8,
    DN_BLACKEST = 18
};

/* A black bar has no noise, so it would match any dark, noisy block better than that block's true
 * place does. Each run of DN_BLANK_RUN equal black pixels is therefore raised by this still
 * pattern. */
DN_INLINE int dn_blank_pattern(int x, int y, int step)
{
    return (int)((uint32_t)(x / DN_BLANK_RUN * 73 + y / 4 * 1013) * 2654435761U >> 29) * step;
}

/* A gain of up to 32 times, and a lift of up to 32 times the peak, cannot overflow. */
DN_INLINE uint8_t dn_level_code(int code, int gain, int lift, int shift)
{
    return (uint8_t)dn_clamp((code * gain + lift) >> (8 + shift), 0, 255);
}

DN_INLINE uint8_t dn_level_mean(int sum, int level)
{
    return (uint8_t)((sum + (1 << 2 * level) / 2) >> 2 * level);
}

/* Within one frame, the places that look most like each cell, best first. */
struct dn_similar_args {
    struct dn_level frame;
    struct dn_field found[DN_MAX_SIMILAR];
    int count, block;
};

/* The vector of a cell, or of the nearest one that exists. */
DN_INLINE struct dn_vector dn_field_cell(const struct dn_field *field, int column, int row)
{
    return field->data[dn_clamp(row, 0, field->rows - 1) * field->columns +
                       dn_clamp(column, 0, field->columns - 1)];
}

struct dn_place {
    int x, y;
};

/* Divides by 2^shift to the nearest whole number, with halves going toward 0. */
DN_INLINE int dn_scale_vector(int length, int shift)
{
    return (length + ((1 << shift) - (length > 0)) / 2) >> shift;
}

/* Where the 8x8 block at (left, top) of a plane went, kept inside it. The field has cells of 8 luma
 * pixels, and the shifts are the plane's subsampling. */
DN_INLINE struct dn_place dn_follow(const struct dn_field *field, const struct dn_plane *plane,
                                    int shift_x, int shift_y, int left, int top)
{
    const struct dn_vector v =
        dn_field_cell(field, (left + 4) << shift_x >> 3, (top + 4) << shift_y >> 3);
    const struct dn_place place = {
        dn_max(dn_min(left + dn_scale_vector(v.x, shift_x), plane->width - 8), 0),
        dn_max(dn_min(top + dn_scale_vector(v.y, shift_y), plane->height - 8), 0)};
    return place;
}

/* The window of one cell, and where it lies with no motion in the frame that is searched. */
struct dn_probe {
    const uint8_t *window, *searched;
    int stride, block;
    int low_x, high_x, low_y, high_y; /* vectors that keep it within reach of the picture */
};

#endif
