/* The kernels of collab: shrink groups of 8 blocks of 8x8, add them up, and finish a frame. */
#ifndef DN_KERNEL_COLLAB_H
#define DN_KERNEL_COLLAB_H

#include "kernel/motion.h"
#include "kernel/profile.h"

enum {
    DN_MEMBERS = 8,
    DN_HIDDEN = 4
};

/* What the shrinking rule sees of a coefficient. An amplitude is in units of DN_SURE_SIGMAS
 * standard deviations of that coefficient's noise, and stops at 1. */
enum dn_clue {
    DN_CLUE_OWN,    /* its amplitude */
    DN_CLUE_BESIDE, /* the sum of its four spatial neighbours' */
    DN_CLUE_MOVING, /* the sum over temporal frequencies 1 to 7 at its spatial frequency */
    DN_CLUE_PLANE,  /* the sum over all spatial frequencies at its temporal frequency */
    DN_CLUES
};

#define DN_SURE_SIGMAS 6.0f

/* One hidden unit. The first stage has no pilot, and leaves out the weights that name it. */
struct dn_unit {
    float noisy[DN_CLUES], pilot[DN_CLUES];
    float apart;     /* the amplitude of the noisy coefficient less the pilot's */
    float frequency; /* u + v */
    float to_keep, to_borrow;
};

/* A small network gives two shares for each coefficient c, whose pilot is p. The result is
 * keep * c + (1 - keep) * borrow * p. All activations are clamped to 0 to 1. */
struct dn_rule {
    struct dn_unit units[2][DN_HIDDEN]; /* for temporal frequency 0, and for the others */
    struct {
        float units[DN_HIDDEN], keep, borrow;
    } bias[DN_MEMBERS]; /* by temporal frequency */
};

/* A frame's running sums for one plane, with the plane's stride. Sums are integers so that their
 * order does not matter. */
struct dn_sums {
    uint32_t
        *removed; /* signed: noise * window * weight, in 1 / DN_REMOVED_STEPS of an 8-bit code */
    uint32_t *weights; /* at each block's top left corner; the window is applied at the end */
};

#define DN_REMOVED_STEPS 32.0f
#define DN_TOP_WEIGHT 512.0f

struct dn_group_plane {
    struct dn_plane shape; /* no data */
    const uint16_t *noisy[DN_MEMBERS];
    const uint16_t *pilot[DN_MEMBERS]; /* scaled to 16 bits; NULL in the first stage */
    struct dn_sums sums[DN_MEMBERS];
    int shift_x, shift_y;
    int columns, rows; /* of groups; no rows leaves the plane alone */
    struct dn_profile profile;
    struct dn_rule rule;
};

/* Groups start on a grid in one frame, and member k is where tracks[k] leads. */
struct dn_groups_args {
    struct dn_group_plane planes[DN_MAX_PLANES];
    struct dn_field tracks[DN_MEMBERS];
    struct dn_plane luma; /* of the frame that the groups start in */
    int step, offset_x, offset_y;
    float to_8_bits;
};

struct dn_finish_args {
    struct dn_frame noisy, out;
    struct dn_sums sums[DN_MAX_PLANES]; /* removed is cleared */
    uint32_t *stale[DN_MAX_PLANES];     /* another frame's weights, to clear */
    int planes, depth;
    bool pilot; /* scale the result to 16 bits; otherwise dither it */
};

/* A Kaiser window with beta 2. */
DN_INLINE float dn_window_at(int i)
{
    const int inward = dn_min(i, 7 - i);
    return inward == 0 ? 0.43868f : inward == 1 ? 0.68132f : inward == 2 ? 0.87684f : 0.98582f;
}

/* The grid's lines that fall outside the plane move onto its edges. */
DN_INLINE int dn_grid_lines(int length, int step, int offset)
{
    return dn_div_up(dn_max(length - 8, 0) + offset, step) + 1;
}

DN_INLINE struct dn_place dn_group_start(const struct dn_groups_args *args,
                                         const struct dn_group_plane *plane, int column, int row)
{
    const struct dn_place start = {
        dn_max(dn_min(column * args->step - args->offset_x, plane->shape.width - 8), 0),
        dn_max(dn_min(row * args->step - args->offset_y, plane->shape.height - 8), 0)};
    return start;
}

/* From a pilot's 16 bits to the picture's own depth. */
DN_INLINE float dn_pilot_scale(const struct dn_groups_args *args)
{
    return 1 / (256 * args->to_8_bits);
}

/* From the inverse transform's output, which is 512 times too large, to a term of the sums. */
DN_INLINE float dn_removed_scale(const struct dn_groups_args *args, int weight)
{
    return (float)weight * args->to_8_bits * (DN_REMOVED_STEPS / 512);
}

/* One lane's share of the brightness under a chroma block: 4 samples, to be summed over 8 lanes. */
DN_INLINE float dn_luma_share(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                              int left, int top, int lane)
{
    int sum = 0;
    DN_UNROLL
    for (int y = 0; y < 8; y += 2)
        sum += dn_sample_clamped(&args->luma, (left + lane) << plane->shift_x,
                                 (top + y + lane % 2) << plane->shift_y);
    return (float)sum * args->to_8_bits / 32;
}

/* A group counts for less the more noise it lets through, in variances of a mean coefficient. */
DN_INLINE int dn_group_weight(float noise_kept)
{
    return (int)(DN_TOP_WEIGHT / __builtin_sqrtf(dn_max_positive(noise_kept, 1)) + 0.5f);
}

/* Smooth slopes that the noise used to dither would turn into bands, so a still 4x4 pattern takes
 * its place. It is under half a code, so a sample that nothing was removed from stays as it was. */
DN_INLINE float dn_dither(int x, int y)
{
    const int mixed = x ^ y;
    const int rank = (mixed & 1) << 3 | (y & 1) << 2 | (mixed & 2) | (y & 2) >> 1;
    return ((float)rank - 7.5f) * (0.75f / 16);
}

DN_INLINE uint16_t dn_finish_sample(int noisy, uint32_t removed, float weight, float dither,
                                    int depth, bool pilot)
{
    const float scale = (float)(1 << (depth - 8)) / DN_REMOVED_STEPS;
    const float value =
        dn_code_to_float(noisy) - (float)(int32_t)removed * scale / (weight + 1e-3f);
    return pilot ? dn_round_code(value * (float)(1 << (16 - depth)), 65535)
                 : dn_round_code(value + dither, (1 << depth) - 1);
}

#endif
