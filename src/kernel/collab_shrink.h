/* The arithmetic of one group, for 8 lanes that work in step: GPU threads, or a CPU's vector.
 *
 * The including file first defines SHRINK_STEP, which starts each function here, the type `lanes`,
 * with C's operators, and these functions of it:
 *   spread(float)       the same value in each lane
 *   magnitude(x)
 *   unit_range(x)       clamped to 0 to 1
 *   within(x, limit)    clamped to -limit to limit
 *   beside(x)           the sum of the two neighbouring lanes, mirrored at the ends
 *   lane_at(x, d)       the lane d further on, or the end one
 *   across(x)           the sum of all 8 lanes */
#ifndef DN_KERNEL_COLLAB_SHRINK_H
#define DN_KERNEL_COLLAB_SHRINK_H

#include "kernel/collab.h"

/* The transforms are sqrt(8) times the orthonormal ones, which spares a quarter of the products.
 * The constants are sqrt(2) cos(k pi / 16). */
#define COS1 1.38703985f
#define COS2 1.30656296f
#define COS3 1.17587560f
#define COS5 0.78569496f
#define COS6 0.54119610f
#define COS7 0.27589938f

/* The odd half of the DCT, which is its own inverse. */
SHRINK_STEP void odd_half(lanes a, lanes b, lanes c, lanes d, lanes out[4])
{
    out[0] = a * COS1 + b * COS3 + c * COS5 + d * COS7;
    out[1] = a * COS3 - b * COS7 - c * COS1 - d * COS5;
    out[2] = a * COS5 - b * COS1 + c * COS7 + d * COS3;
    out[3] = a * COS7 - b * COS5 + c * COS3 - d * COS1;
}

/* In place, on x[0], x[n] and so on to x[7 * n]. */
SHRINK_STEP void dct(lanes *x, int n)
{
    lanes sum[4], odd[4];
    odd_half(x[0] - x[7 * n], x[n] - x[6 * n], x[2 * n] - x[5 * n], x[3 * n] - x[4 * n], odd);
    DN_UNROLL
    for (int i = 0; i < 4; i++)
        sum[i] = x[i * n] + x[(7 - i) * n];
    const lanes outer = sum[0] + sum[3], inner = sum[1] + sum[2];
    const lanes wide = sum[0] - sum[3], narrow = sum[1] - sum[2];
    x[0] = outer + inner;
    x[2 * n] = wide * COS2 + narrow * COS6;
    x[4 * n] = outer - inner;
    x[6 * n] = wide * COS6 - narrow * COS2;
    DN_UNROLL
    for (int i = 0; i < 4; i++)
        x[(2 * i + 1) * n] = odd[i];
}

SHRINK_STEP void inverse_dct(lanes *x, int n)
{
    lanes odd[4];
    odd_half(x[n], x[3 * n], x[5 * n], x[7 * n], odd);
    const lanes outer = x[0] + x[4 * n], inner = x[0] - x[4 * n];
    const lanes wide = x[2 * n] * COS2 + x[6 * n] * COS6,
                narrow = x[2 * n] * COS6 - x[6 * n] * COS2;
    const lanes even[4] = {outer + wide, inner + narrow, inner - narrow, outer - wide};
    DN_UNROLL
    for (int i = 0; i < 4; i++) {
        x[i * n] = even[i] + odd[i];
        x[(7 - i) * n] = even[i] - odd[i];
    }
}

/* Tracks move by whole pixels, so each block is off by a part of one, which spreads the picture's
 * detail over all temporal frequencies. To first order that error is a multiple of the gradient of
 * the mean block. Setting it aside before shrinking gains 0.4 dB on textured footage.
 *
 * These work on a cube [t * 8 + y] that is transformed along time only, with x in the lanes. */
struct slips {
    lanes slope_x[8], slope_y[8];
    lanes x[DN_MEMBERS], y[DN_MEMBERS];
};

SHRINK_STEP lanes slope(lanes far_back, lanes back, lanes on, lanes far_on)
{
    return 0.8f * (on - back) - 0.2f * (far_on - far_back);
}

/* Least squares, damped so that a gradient no stronger than the noise explains little. */
SHRINK_STEP void find_slips(struct slips *s, const lanes cube[64], lanes sigma)
{
    lanes xx = spread(0), yy = xx, xy = xx;
    DN_UNROLL
    for (int y = 0; y < 8; y++) {
        const lanes row = cube[y];
        s->slope_x[y] = slope(lane_at(row, -2), lane_at(row, -1), lane_at(row, 1), lane_at(row, 2));
        s->slope_y[y] = slope(cube[dn_max(y - 2, 0)], cube[dn_max(y - 1, 0)],
                              cube[dn_min(y + 1, 7)], cube[dn_min(y + 2, 7)]);
        xx += s->slope_x[y] * s->slope_x[y];
        yy += s->slope_y[y] * s->slope_y[y];
        xy += s->slope_x[y] * s->slope_y[y];
    }
    /* Its last term keeps a straight edge with no noise from making the system singular. */
    const lanes damping = 8 * 150.0f * sigma * sigma + 1e-3f * across(xx + yy) + 1e-6f;
    xx = across(xx) + damping;
    yy = across(yy) + damping;
    xy = across(xy);
    const lanes per_determinant = 1.0f / (xx * yy - xy * xy);
    DN_UNROLL
    for (int t = 1; t < DN_MEMBERS; t++) {
        lanes along_x = spread(0), along_y = along_x;
        DN_UNROLL
        for (int y = 0; y < 8; y++) {
            along_x += s->slope_x[y] * cube[t * 8 + y];
            along_y += s->slope_y[y] * cube[t * 8 + y];
        }
        s->x[t] = across(along_x * yy - along_y * xy) * per_determinant;
        s->y[t] = across(along_y * xx - along_x * xy) * per_determinant;
    }
}

SHRINK_STEP void without_slips(const struct slips *s, int t, const lanes from[8], lanes to[8])
{
    DN_UNROLL
    for (int y = 0; y < 8; y++)
        to[y] = t ? from[y] - s->x[t] * s->slope_x[y] - s->y[t] * s->slope_y[y] : from[y];
}

/* The cube's mean, in 8-bit codes. */
SHRINK_STEP lanes brightness_of(const lanes cube[64], float to_8_bits)
{
    lanes sum = cube[0];
    DN_UNROLL
    for (int y = 1; y < 8; y++)
        sum += cube[y];
    return across(sum) * (to_8_bits / 512);
}

/* What holds for a whole group. A lane is one vertical frequency v; arrays go by u. */
struct group {
    lanes spectrum[8];
    lanes sure[8], per_sure[8]; /* DN_SURE_SIGMAS of a coefficient's noise, and 1 over that */
    lanes noisy_moving[8], pilot_moving[8];
    lanes v;
    lanes noise_kept;
};

/* roots are the square roots of the spectrum, per_roots 1 over them, and sigma the noise's standard
 * deviation in the units of the samples. */
SHRINK_STEP void start_group(struct group *g, const lanes roots[8], const lanes per_roots[8],
                             lanes sigma, lanes v)
{
    const lanes sure = sigma * (DN_SURE_SIGMAS * 22.627417f), per_sure = 1.0f / sure;
    DN_UNROLL
    for (int u = 0; u < 8; u++) {
        g->spectrum[u] = roots[u] * roots[u];
        g->sure[u] = roots[u] * sure;
        g->per_sure[u] = per_roots[u] * per_sure;
        g->noisy_moving[u] = g->pilot_moving[u] = spread(0);
    }
    g->v = v;
    g->noise_kept = spread(0);
}

SHRINK_STEP lanes amplitude(const struct group *g, lanes coefficient, int u)
{
    return unit_range(magnitude(coefficient) * g->per_sure[u]);
}

/* Call it with each temporal frequency but 0, before any is shrunk. */
SHRINK_STEP void add_moving(const struct group *g, const lanes plane[8], lanes moving[8])
{
    DN_UNROLL
    for (int u = 0; u < 8; u++)
        moving[u] += amplitude(g, plane[u], u);
}

struct clues {
    lanes own[8], plane;
};

SHRINK_STEP void gather_clues(const struct group *g, const lanes plane[8], struct clues *clues)
{
    lanes sum = clues->own[0] = amplitude(g, plane[0], 0);
    DN_UNROLL
    for (int u = 1; u < 8; u++)
        sum += clues->own[u] = amplitude(g, plane[u], u);
    clues->plane = across(sum);
}

SHRINK_STEP lanes around(const struct clues *clues, int u)
{
    return clues->own[u ? u - 1 : 1] + clues->own[u < 7 ? u + 1 : 6] + beside(clues->own[u]);
}

SHRINK_STEP lanes weigh(lanes sum, const float weights[DN_CLUES], lanes own, lanes near,
                        lanes moving)
{
    return sum + moving * weights[DN_CLUE_MOVING] + near * weights[DN_CLUE_BESIDE] +
           own * weights[DN_CLUE_OWN];
}

/* Gives the noise to take out of the coefficients c of temporal frequency t. p is the pilot's, and
 * is read only if piloted. */
SHRINK_STEP void shrink(struct group *g, const struct dn_rule *rule, int t, bool piloted,
                        const lanes c[8], const lanes p[8], lanes removed[8])
{
    const struct dn_unit *units = rule->units[t > 0];
    struct clues noisy, pilot;
    gather_clues(g, c, &noisy);
    gather_clues(g, piloted ? p : c, &pilot);
    lanes base[DN_HIDDEN];
    DN_UNROLL
    for (int j = 0; j < DN_HIDDEN; j++) {
        base[j] = rule->bias[t].units[j] + g->v * units[j].frequency +
                  noisy.plane * units[j].noisy[DN_CLUE_PLANE];
        if (piloted)
            base[j] += pilot.plane * units[j].pilot[DN_CLUE_PLANE];
    }
    DN_UNROLL
    for (int u = 0; u < 8; u++) {
        const lanes near = around(&noisy, u), pilot_near = piloted ? around(&pilot, u) : near;
        const lanes apart = piloted ? amplitude(g, c[u] - p[u], u) : near;
        lanes keep = spread(rule->bias[t].keep), borrow = spread(rule->bias[t].borrow);
        DN_UNROLL
        for (int j = 0; j < DN_HIDDEN; j++) {
            lanes sum = weigh(base[j], units[j].noisy, noisy.own[u], near, g->noisy_moving[u]);
            if (piloted)
                sum = weigh(sum, units[j].pilot, pilot.own[u], pilot_near, g->pilot_moving[u]) +
                      apart * units[j].apart;
            keep += unit_range(sum) * units[j].to_keep;
            borrow += unit_range(sum) * units[j].to_borrow;
            base[j] += units[j].frequency;
        }
        keep = unit_range(keep);
        /* The group's mean, at v = 0, stays whole. */
        if (u == 0 && t == 0)
            keep = unit_range(keep + unit_range(1.0f - g->v));
        g->noise_kept += keep * keep * g->spectrum[u];
        const lanes doubted = within(piloted ? c[u] - unit_range(borrow) * p[u] : c[u], g->sure[u]);
        removed[u] = doubted - keep * doubted;
    }
}

#endif
