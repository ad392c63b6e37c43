/* collab's groups as vectors: to their spectra and back. A vector holds ROWS groups side by side.
 */
#ifndef DN_BACKEND_CPU_CUBES_H
#define DN_BACKEND_CPU_CUBES_H

#include "backend/cpu/lanes.h"

#define SHRINK_STEP DN_INLINE
#include "kernel/collab_shrink.h"

/* Cubes are [t * 8 + y] with x in the lanes; their spectra are [t * 8 + u] with v in the lanes. */
struct cubes {
    lanes noisy[64], pilot[64];
    lanes sigma;
    struct dn_place places[ROWS][DN_MEMBERS];
};

struct roots {
    lanes of_spectrum[8], inverse[8];
};

static const lanes lane_numbers = {0, 1, 2, 3, 4,
                                   5, 6, 7,
#ifdef __AVX512F__
                                   0, 1, 2, 3, 4,
                                   5, 6, 7
#endif
};

static inline lanes load_narrow_row(const struct dn_plane *shape,
                                    const uint16_t *const corners[ROWS], ptrdiff_t offset)
{
    lanes row = {0};
    for (int r = 0; r < ROWS; r++)
        for (int x = 0; x < 8; x++)
            row[8 * r + x] = corners[r][offset + dn_min(x, shape->width - 1)];
    return row;
}

static inline void load_along_time(const struct dn_plane *shape, const uint16_t *const *frames,
                                   struct dn_place (*places)[DN_MEMBERS], float scale,
                                   lanes cube[64])
{
    const ptrdiff_t stride = shape->stride_px;
    const uint16_t *corners[DN_MEMBERS][ROWS];
    for (int t = 0; t < DN_MEMBERS; t++)
        for (int r = 0; r < ROWS; r++)
            corners[t][r] = frames[t] + places[r][t].y * stride + places[r][t].x;
    for (int y = 0; y < 8; y++) {
        const ptrdiff_t offset = dn_min(y, shape->height - 1) * stride;
        for (int t = 0; t < DN_MEMBERS && shape->width < 8; t++)
            cube[t * 8 + y] = load_narrow_row(shape, corners[t], offset);
        lanes line[8];
        DN_UNROLL
        for (int t = 0; t < DN_MEMBERS; t++)
            line[t] = scale * (shape->width < 8 ? cube[t * 8 + y] : load_codes(corners[t], offset));
        dct(line, 1);
        DN_UNROLL
        for (int t = 0; t < DN_MEMBERS; t++)
            cube[t * 8 + y] = line[t];
    }
}

static inline void transform_along_space(const struct slips *slips, lanes cube[64])
{
    for (int t = 0; t < DN_MEMBERS; t++) {
        lanes block[8];
        without_slips(slips, t, cube + t * 8, block);
        dct(block, 1);
        transpose(block);
        dct(block, 1);
        DN_UNROLL
        for (int u = 0; u < 8; u++)
            cube[t * 8 + u] = block[u];
    }
}

/* Leaves whole numbers: the samples times scale, and times the window along y. */
static inline void transform_back(lanes cube[64], lanes scale)
{
    for (int u = 0; u < 8; u++)
        inverse_dct(cube + u, 8);
    for (int t = 0; t < DN_MEMBERS; t++) {
        lanes block[8];
        DN_UNROLL
        for (int u = 0; u < 8; u++)
            block[u] = cube[t * 8 + u];
        inverse_dct(block, 1);
        transpose(block);
        inverse_dct(block, 1);
        DN_UNROLL
        for (int y = 0; y < 8; y++)
            cube[t * 8 + y] = (lanes)round_lanes(block[y] * (scale * dn_window_at(y)));
    }
}

static inline lanes noise_of(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                             const struct dn_place starts[ROWS], const lanes cube[64])
{
    const lanes own = brightness_of(cube, args->to_8_bits);
    lanes sigma = {0};
    for (int r = 0; r < ROWS; r++) {
        float brightness = plane == args->planes ? own[8 * r] : 0;
        for (int lane = 0; lane < 8 && plane != args->planes; lane++)
            brightness += dn_luma_share(args, plane, starts[r].x, starts[r].y, lane);
        const float value =
            __builtin_sqrtf(plane->profile.level[dn_level_of(brightness)]) / args->to_8_bits;
        for (int lane = 0; lane < 8; lane++)
            sigma[8 * r + lane] = value;
    }
    return sigma;
}

static inline void find_roots(const struct dn_profile *profile, struct roots *roots)
{
    for (int u = 0; u < 8; u++) {
        for (int i = 0; i < 8 * ROWS; i++)
            roots->of_spectrum[u][i] = __builtin_sqrtf(profile->spectrum[i % 8 * 8 + u]);
        roots->inverse[u] = 1.0f / roots->of_spectrum[u];
    }
}

/* Leaves the spectra of the groups from column onward in a row of the grid. */
static inline void load_cubes(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                              int column, int row, struct cubes *c)
{
    struct dn_place starts[ROWS];
    for (int r = 0; r < ROWS; r++) {
        starts[r] = dn_group_start(args, plane, column + r, row);
        for (int t = 0; t < DN_MEMBERS; t++)
            c->places[r][t] = dn_follow(&args->tracks[t], &plane->shape, plane->shift_x,
                                        plane->shift_y, starts[r].x, starts[r].y);
    }
    load_along_time(&plane->shape, plane->noisy, c->places, 1, c->noisy);
    if (plane->pilot[0])
        load_along_time(&plane->shape, plane->pilot, c->places, dn_pilot_scale(args), c->pilot);
    const lanes *cleanest = plane->pilot[0] ? c->pilot : c->noisy;
    c->sigma = noise_of(args, plane, starts, cleanest);
    struct slips slips;
    find_slips(&slips, cleanest, c->sigma);
    transform_along_space(&slips, c->noisy);
    if (plane->pilot[0])
        transform_along_space(&slips, c->pilot);
}

DN_INLINE void prepare_to_shrink(const struct cubes *c, const struct roots *roots, bool piloted,
                                 struct group *g)
{
    start_group(g, roots->of_spectrum, roots->inverse, c->sigma, lane_numbers);
    for (int t = 1; t < DN_MEMBERS; t++) {
        add_moving(g, c->noisy + t * 8, g->noisy_moving);
        if (piloted)
            add_moving(g, c->pilot + t * 8, g->pilot_moving);
    }
}

#endif
