/* collab from the definition. Cubes are indexed [t][y][x], and their spectra [t][v][u]. */
#include "oracle/collab.h"

#include <math.h>
#include <stdlib.h>

typedef double cube[8][8][8];

struct corner {
    int x, y;
};

struct total {
    double removed, weight;
};

static double limit(double value, double low, double high)
{
    return fmax(fmin(value, high), low);
}

static int sample(const struct dn_plane *plane, int x, int y)
{
    return plane->data[(int)limit(y, 0, plane->height - 1) * plane->stride_px +
                       (int)limit(x, 0, plane->width - 1)];
}

static void transform(cube values, bool inverse)
{
    double basis[8][8], *flat = (double *)values;
    for (int i = 0; i < 64; i++)
        basis[i / 8][i % 8] =
            sqrt((i / 8 ? 2 : 1) / 8.0) * cos(M_PI * (i >> 3) * (i % 8 + 0.5) / 8);
    for (int stride = 1; stride <= 64; stride *= 8) {
        double result[512] = {0};
        for (int i = 0; i < 512; i++)
            for (int k = 0, own = i / stride % 8; k < 8; k++)
                result[i] +=
                    flat[i + (k - own) * stride] * (inverse ? basis[k][own] : basis[own][k]);
        memcpy(flat, result, sizeof result);
    }
}

static double kaiser(int i)
{
    const double x = 2 * sqrt(1 - pow(i / 3.5 - 1, 2));
    double at_x = 0, at_2 = 0;
    for (int k = 0; k < 12; k++) {
        at_x += pow(pow(x / 2, k) / tgamma(k + 1), 2);
        at_2 += pow(tgamma(k + 1), -2);
    }
    return at_x / at_2;
}

static double amplitude(double coefficient, double variance)
{
    return fmin(fabs(coefficient) / (6 * sqrt(variance)), 1);
}

static double weigh_clues(cube a, int t, int v, int u, const float weights[DN_CLUES])
{
    double moving = 0, plane = 0;
    for (int k = 1; k < 8; k++)
        moving += a[k][v][u];
    for (int i = 0; i < 64; i++)
        plane += a[t][i / 8][i % 8];
    const double beside = a[t][v][abs(u - 1)] + a[t][v][7 - abs(6 - u)] + a[t][abs(v - 1)][u] +
                          a[t][7 - abs(6 - v)][u];
    return weights[DN_CLUE_OWN] * a[t][v][u] + weights[DN_CLUE_BESIDE] * beside +
           weights[DN_CLUE_MOVING] * moving + weights[DN_CLUE_PLANE] * plane;
}

/* Leaves in c what is removed, and returns the group's weight. */
static double shrink(const struct oracle_collab *pass, double level, cube c, cube p)
{
    const float *spectrum = pass->profile->spectrum;
    const bool piloted = pass->pilot[0].data;
    cube noisy, pilot;
    for (int i = 0; i < 512; i++) {
        noisy[i / 64][i / 8 % 8][i % 8] =
            amplitude(c[i / 64][i / 8 % 8][i % 8], level * spectrum[i % 64]);
        pilot[i / 64][i / 8 % 8][i % 8] =
            amplitude(p[i / 64][i / 8 % 8][i % 8], level * spectrum[i % 64]);
    }
    double noise_kept = 0;
    for (int i = 0; i < 512; i++) {
        const int t = i / 64, v = i / 8 % 8, u = i % 8;
        const double variance = level * spectrum[i % 64], sure = 6 * sqrt(variance);
        double keep = pass->rule->bias[t].keep, borrow = pass->rule->bias[t].borrow;
        for (int j = 0; j < DN_HIDDEN; j++) {
            const struct dn_unit *unit = &pass->rule->units[t > 0][j];
            double sum = pass->rule->bias[t].units[j] + (double)unit->frequency * (u + v) +
                         weigh_clues(noisy, t, v, u, unit->noisy);
            if (piloted)
                sum += weigh_clues(pilot, t, v, u, unit->pilot) +
                       unit->apart * amplitude(c[t][v][u] - p[t][v][u], variance);
            keep += limit(sum, 0, 1) * unit->to_keep;
            borrow += limit(sum, 0, 1) * unit->to_borrow;
        }
        keep = i ? limit(keep, 0, 1) : 1;
        noise_kept += keep * keep * spectrum[i % 64];
        c[t][v][u] = (1 - keep) * limit(c[t][v][u] - limit(borrow, 0, 1) * p[t][v][u], -sure, sure);
    }
    return round(512 / sqrt(fmax(noise_kept, 1)));
}

static int shifted(int length, int shift)
{
    return (int)copysign(ceil(ldexp(abs(length), -shift) - 0.5), length);
}

static struct corner member(const struct oracle_collab *pass, struct corner start, int t)
{
    const struct dn_field *field = &pass->tracks[t];
    const int column = (int)fmin(((start.x + 4) << pass->shift_x) >> 3, field->columns - 1);
    const int row = (int)fmin(((start.y + 4) << pass->shift_y) >> 3, field->rows - 1);
    const struct dn_vector vector = field->data[row * field->columns + column];
    return (struct corner){
        (int)limit(start.x + shifted(vector.x, pass->shift_x), 0, pass->noisy->width - 8),
        (int)limit(start.y + shifted(vector.y, pass->shift_y), 0, pass->noisy->height - 8)};
}

/* Chroma's noise goes by half of the luma samples over it, in a checkerboard. */
static double brightness(const struct oracle_collab *pass, struct corner start, cube c)
{
    double sum = 0;
    for (int i = 0; i < 512 && !pass->chroma; i++)
        sum += c[i / 64][i / 8 % 8][i % 8] / 512;
    for (int i = 0; i < 64 && pass->chroma; i++)
        if (i % 2 == i / 8 % 2)
            sum += sample(&pass->luma, (start.x + i % 8) << pass->shift_x,
                          (start.y + i / 8) << pass->shift_y) /
                   32.0;
    return ldexp(sum, 8 - pass->depth);
}

static double slope(double (*block)[8], int y, int x, int down, int right)
{
    static const double taps[5] = {0.2, -0.8, 0, 0.8, -0.2};
    double sum = 0;
    for (int d = -2; d <= 2; d++)
        sum += taps[d + 2] * block[(int)limit(y + d * down, 0, 7)][(int)limit(x + d * right, 0, 7)];
    return sum;
}

/* Takes out of each block of c and p the slight shift of the mean block that best explains guide's.
 */
static void remove_slips(cube guide, double variance, cube c, cube p)
{
    double mean[8][8] = {0}, gx[64], gy[64], xx = 0, yy = 0, xy = 0;
    for (int i = 0; i < 512; i++)
        mean[i / 8 % 8][i % 8] += guide[i / 64][i / 8 % 8][i % 8] / 8;
    for (int i = 0; i < 64; i++) {
        gx[i] = slope(mean, i / 8, i % 8, 0, 1);
        gy[i] = slope(mean, i / 8, i % 8, 1, 0);
        xx += gx[i] * gx[i];
        yy += gy[i] * gy[i];
        xy += gx[i] * gy[i];
    }
    const double damping = 150 * variance / 8 + (xx + yy) / 1000;
    const double determinant = (xx + damping) * (yy + damping) - xy * xy;
    for (int t = 0; t < 8; t++) {
        double a = 0, b = 0;
        for (int i = 0; i < 64; i++) {
            a += gx[i] * (guide[t][i / 8][i % 8] - mean[i / 8][i % 8]);
            b += gy[i] * (guide[t][i / 8][i % 8] - mean[i / 8][i % 8]);
        }
        for (int i = 0; i < 64; i++) {
            const double slip =
                (gx[i] * (a * (yy + damping) - b * xy) + gy[i] * (b * (xx + damping) - a * xy)) /
                determinant;
            c[t][i / 8][i % 8] -= slip;
            p[t][i / 8][i % 8] -= guide == p ? slip : 0;
        }
    }
}

static void add_group(const struct oracle_collab *pass, struct corner start, const double window[8],
                      struct total *totals)
{
    const int width = pass->noisy->width, height = pass->noisy->height;
    struct corner at[8];
    cube c, p = {0};
    for (int i = 0; i < 512; i++) {
        const int t = i / 64, y = i / 8 % 8, x = i % 8;
        if (i % 64 == 0)
            at[t] = member(pass, start, t);
        c[t][y][x] = sample(&pass->noisy[t], at[t].x + x, at[t].y + y);
        if (pass->pilot[0].data)
            p[t][y][x] = ldexp(sample(&pass->pilot[t], at[t].x + x, at[t].y + y), pass->depth - 16);
    }
    double(*cleanest)[8][8] = pass->pilot[0].data ? p : c;
    const int bin = (int)limit(brightness(pass, start, cleanest) / 4, 0, 63);
    const double level = ldexp(pass->profile->level[bin], 2 * (pass->depth - 8));
    remove_slips(cleanest, level, c, p);
    transform(c, false);
    transform(p, false);
    const double weight = shrink(pass, level, c, p);
    transform(c, true);
    for (int i = 0; i < 512; i++) {
        const int t = i / 64, y = at[t].y + i / 8 % 8, x = at[t].x + i % 8;
        if (x >= width || y >= height)
            continue;
        struct total *total = &totals[(t * height + y) * width + x];
        total->weight += weight * window[i % 8] * window[i / 8 % 8];
        total->removed += weight * window[i % 8] * window[i / 8 % 8] * c[t][i / 8 % 8][i % 8];
    }
}

void oracle_collab(const struct oracle_collab *pass, const struct dn_plane out[8])
{
    const int width = out->width, height = out->height, step = pass->step;
    const int last_x = (int)fmax(width - 8, 0), last_y = (int)fmax(height - 8, 0);
    struct total *totals = calloc((size_t)8 * width * height, sizeof *totals);
    double window[8];
    for (int i = 0; i < 8; i++)
        window[i] = kaiser(i);
    for (int y = -pass->offset_y; y < last_y + step; y += step)
        for (int x = -pass->offset_x; x < last_x + step; x += step)
            add_group(pass, (struct corner){(int)limit(x, 0, last_x), (int)limit(y, 0, last_y)},
                      window, totals);
    for (int i = 0; i < 8 * width * height; i++) {
        const int t = i / (width * height), y = i / width % height, x = i % width;
        const double removed = totals[i].weight ? totals[i].removed / totals[i].weight : 0;
        out[t].data[y * out[t].stride_px + x] = (uint16_t)limit(
            round(sample(&pass->noisy[t], x, y) - removed), 0, (1 << pass->depth) - 1);
    }
    free(totals);
}
