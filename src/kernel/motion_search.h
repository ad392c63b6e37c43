/* How one cell's vector is chosen. All of it is in integers, so every back end finds the same.
 *
 * The including file first defines SEARCH_STEP, which starts each function here, and a MATCHER type
 * with the two loops over pixels:
 *   int error_at(MATCHER, const struct dn_probe *, int x, int y)
 *   void errors_around(MATCHER, const struct dn_probe *, int x, int y, int errors[9])
 * Both give sums of squared differences; the second for the 3x3 vectors around (x, y). */
#ifndef DN_KERNEL_MOTION_SEARCH_H
#define DN_KERNEL_MOTION_SEARCH_H

#include <limits.h>

#include "kernel/motion.h"

struct choice {
    int x, y, cost;
    int predicted_x, predicted_y, penalty;
};

SEARCH_STEP struct dn_probe probe_cell(const struct dn_level *from, const struct dn_level *to,
                                       int block, int step, int column, int row)
{
    const int x = column * step + (step - block) / 2, y = row * step + (step - block) / 2;
    const int offset = y * from->stride + x;
    const struct dn_probe probe = {
        from->origin + offset, to->origin + offset, from->stride,    block, -block - x,
        from->width - x,       -block - y,          from->height - y};
    return probe;
}

SEARCH_STEP struct choice predict(const struct dn_probe *probe, int x, int y, int penalty)
{
    x = dn_clamp(x, probe->low_x, probe->high_x);
    y = dn_clamp(y, probe->low_y, probe->high_y);
    const struct choice choice = {x, y, INT_MAX, x, y, penalty};
    return choice;
}

/* The penalty, never 0, keeps the search from matching noise and gives ties to the prediction. */
SEARCH_STEP void consider(struct choice *best, int x, int y, int error)
{
    const int distance = dn_abs(x - best->predicted_x) + dn_abs(y - best->predicted_y);
    const int cost = error + best->penalty * dn_min(distance, 3);
    const bool better = cost < best->cost;
    best->x = better ? x : best->x;
    best->y = better ? y : best->y;
    best->cost = better ? cost : best->cost;
}

SEARCH_STEP void look_around(MATCHER matcher, const struct dn_probe *probe, struct choice *best,
                             int x, int y)
{
    x = dn_clamp(x, probe->low_x, probe->high_x);
    y = dn_clamp(y, probe->low_y, probe->high_y);
    int errors[9];
    errors_around(matcher, probe, x, y, errors);
    DN_UNROLL
    for (int i = 0; i < 9; i++)
        consider(best, x + i % 3 - 1, y + i / 3 - 1, errors[i]);
}

SEARCH_STEP int median3(int a, int b, int c)
{
    return dn_max(dn_min(a, b), dn_min(dn_max(a, b), c));
}

SEARCH_STEP int median9(const int v[9])
{
    int lows = INT_MIN, highs = INT_MAX, middles[3];
    DN_UNROLL
    for (int i = 0; i < 3; i++) {
        const int *three = v + 3 * i;
        lows = dn_max(lows, dn_min(three[0], dn_min(three[1], three[2])));
        highs = dn_min(highs, dn_max(three[0], dn_max(three[1], three[2])));
        middles[i] = median3(three[0], three[1], three[2]);
    }
    return median3(lows, median3(middles[0], middles[1], middles[2]), highs);
}

SEARCH_STEP struct choice search_fully(MATCHER matcher, const struct dn_probe *probe, int radius,
                                       int penalty)
{
    struct choice best = predict(probe, 0, 0, penalty);
    for (int y = 1 - radius; y < radius + 2; y += 3)
        for (int x = 1 - radius; x < radius + 2; x += 3)
            look_around(matcher, probe, &best, dn_min(x, radius - 1), dn_min(y, radius - 1));
    return best;
}

/* Seeds 0 to 8 are those of the 3x3 cells around this one; seed 9 is no motion. */
SEARCH_STEP void seed_of(const struct dn_field *seeds, int shift, int column, int row, int index,
                         int *x, int *y)
{
    const struct dn_vector seed =
        dn_field_cell(seeds, (column >> shift) + index % 3 - 1, (row >> shift) + index / 3 - 1);
    *x = index < 9 ? seed.x * (1 << shift) : 0;
    *y = index < 9 ? seed.y * (1 << shift) : 0;
}

/* Whether a vector lies outside the 3x3 around the predicted one. */
SEARCH_STEP bool is_far(const struct choice *best, int x, int y)
{
    return ((unsigned)(x - best->predicted_x + 1) > 2) |
           ((unsigned)(y - best->predicted_y + 1) > 2);
}

SEARCH_STEP struct choice search_seeds(MATCHER matcher, const struct dn_probe *probe,
                                       const struct dn_match_args *args, int side, int column,
                                       int row)
{
    const struct dn_field *seeds = &args->seeds[side];
    int xs[9], ys[9];
    DN_UNROLL
    for (int i = 0; i < 9; i++)
        seed_of(seeds, args->seed_shift, column, row, i, &xs[i], &ys[i]);
    struct choice best = predict(probe, median9(xs), median9(ys), args->penalty);
    look_around(matcher, probe, &best, best.x, best.y);

    unsigned untried = 0;
    DN_UNROLL
    for (int i = 0; i < 9; i++)
        untried |= (unsigned)is_far(&best, xs[i], ys[i]) << i;
    DN_UNROLL
    for (int i = 1; i < 9; i++) {
        if (!(untried >> i))
            break;
        DN_UNROLL
        for (int j = 0; j < i; j++)
            untried &= ~((unsigned)(xs[j] == xs[i] && ys[j] == ys[i]) << i);
    }
    untried |= (unsigned)is_far(&best, 0, 0) << 9;
    for (; untried; untried &= untried - 1) {
        int x, y;
        seed_of(seeds, args->seed_shift, column, row, dn_lowest_bit(untried), &x, &y);
        x = dn_clamp(x, probe->low_x, probe->high_x);
        y = dn_clamp(y, probe->low_y, probe->high_y);
        consider(&best, x, y, error_at(matcher, probe, x, y));
    }
    if (best.x != best.predicted_x || best.y != best.predicted_y)
        look_around(matcher, probe, &best, best.x, best.y);
    return best;
}

SEARCH_STEP void keep(const struct dn_field *field, int column, int row, int x, int y)
{
    const struct dn_vector vector = {(int16_t)x, (int16_t)y};
    field->data[row * field->columns + column] = vector;
}

/* side picks the frame that the vectors start from. */
SEARCH_STEP void match_cell(MATCHER matcher, const struct dn_match_args *args, int side, int column,
                            int row)
{
    const struct dn_probe probe = probe_cell(&args->frames[side], &args->frames[!side], args->block,
                                             args->found[side].step, column, row);
    const struct choice best = args->radius
                                   ? search_fully(matcher, &probe, args->radius, args->penalty)
                                   : search_seeds(matcher, &probe, args, side, column, row);
    keep(&args->found[side], column, row, best.x, best.y);
}

/* side 0 goes back in time, and side 1 forward. */
SEARCH_STEP void track_cell(MATCHER matcher, const struct dn_track_args *args, int side, int column,
                            int row)
{
    const int direction = 2 * side - 1, step = args->found[0].step;
    struct dn_field link = args->found[0];
    int x = 0, y = 0;
    if (side)
        keep(&args->found[args->centre], column, row, 0, 0);
    for (int k = args->centre + direction; k >= 0 && k < args->count; k += direction) {
        link.data = (struct dn_vector *)args->links[k];
        const struct dn_vector hop = dn_field_cell(&link, (column * step + step / 2 + x) / step,
                                                   (row * step + step / 2 + y) / step);
        const struct dn_probe probe = probe_cell(&args->frames[args->centre], &args->frames[k],
                                                 args->block, step, column, row);
        struct choice best = predict(&probe, x + hop.x, y + hop.y, args->penalty);
        if (k != args->centre + direction)
            look_around(matcher, &probe, &best, best.x, best.y);
        x = best.x;
        y = best.y;
        keep(&args->found[k], column, row, x, y);
    }
}

/* Takes the best of each 3x3 tile of vectors but the middle one: blocks a pixel apart share too
 * much of their noise to count as two. */
SEARCH_STEP void similar_cell(MATCHER matcher, const struct dn_similar_args *args, int column,
                              int row)
{
    enum {
        REACH = 9,
        TILES = 2 * REACH / 3 + 1
    };
    const struct dn_probe probe =
        probe_cell(&args->frame, &args->frame, args->block, args->found[0].step, column, row);
    struct choice best[DN_MAX_SIMILAR];
    DN_UNROLL
    for (int k = 0; k < DN_MAX_SIMILAR; k++)
        best[k] = predict(&probe, 0, 0, 0);
    for (int tile = 0; tile < TILES * TILES; tile++) {
        if (tile == TILES * TILES / 2)
            continue;
        struct choice found = predict(&probe, 0, 0, 0);
        look_around(matcher, &probe, &found, tile % TILES * 3 - REACH, tile / TILES * 3 - REACH);
        DN_UNROLL
        for (int k = 0; k < DN_MAX_SIMILAR; k++) {
            const struct choice held = best[k];
            best[k] = found.cost < held.cost ? found : held;
            found = found.cost < held.cost ? held : found;
        }
    }
    DN_UNROLL
    for (int k = 0; k < DN_MAX_SIMILAR; k++)
        if (k < args->count)
            keep(&args->found[k], column, row, best[k].x, best[k].y);
}

#endif
