/* The error is traced back exactly as far as each group's spectrum. From there the rule's numbers
 * are nudged at random, anew for every plane of every group, through the product's own shrink(). So
 * there is no second copy of the rule to keep in step, and the many groups average out the chance.
 */
#include "fit/gradient.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/cubes.h"

enum {
    ORIGINS = 12,
    GRID = 6,
    VECTORS = ORIGINS * GRID * GRID / ROWS,
    NUDGES = 3,
    PATTERNS = 1021
};

#define NUDGE 0.01f

struct groups {
    struct cubes cubes;
    lanes removed[64]; /* samples, times the window */
    lanes noise_kept, weight;
    int64_t first; /* frame */
};

struct sample {
    float removed, weight, blocks;
    float pull; /* the error over the weight, or 0 where too few blocks lie to judge by */
};

struct patch {
    struct groups groups[VECTORS];
    struct roots roots;
    lanes window[8];
    const struct example *example;
    struct sample *samples;
    size_t frame_samples;
    float signs[PATTERNS][DN_RULE_FLOATS];
};

void rule_scales(float scales[DN_RULE_FLOATS])
{
    const struct dn_unit unit = {{4, 2, 1, 0.1f}, {4, 2, 1, 0.1f}, 4, 0.1f, 1, 1};
    for (int i = 0; i < DN_RULE_FLOATS; i++)
        scales[i] = 1;
    for (int j = 0; j < 2 * DN_HIDDEN; j++)
        memcpy((char *)scales + j * sizeof unit, &unit, sizeof unit);
}

struct patch *patch_new(struct dn_arena *arena, size_t frame_samples)
{
    struct patch *patch = dn_arena_device(arena, sizeof *patch);
    struct sample *samples = dn_arena_device(arena, FRAMES * frame_samples * sizeof *samples);
    if (!samples)
        return NULL;
    patch->samples = samples;
    patch->frame_samples = frame_samples;
    for (int i = 0; i < 64 * ROWS; i++)
        patch->window[i % 8][i / 8] = dn_window_at(i % 8) * dn_window_at(i / 8 % 8);
    for (int i = 0; i < PATTERNS * DN_RULE_FLOATS; i++)
        patch->signs[i % PATTERNS][i / PATTERNS] = drand48() < 0.5 ? -1 : 1;
    return patch;
}

/* Row counts through the 8 rows of each member in turn, and r picks a group of the vector. */
static ptrdiff_t offset_of(const struct patch *patch, const struct groups *g, int r, int row)
{
    const struct dn_place at = g->cubes.places[r][row / 8];
    return (at.y + row % 8) * patch->example->noisy->stride_px + at.x;
}

static struct sample *samples_of(const struct patch *patch, const struct groups *g, int r, int row)
{
    return patch->samples + (g->first + row / 8) * patch->frame_samples +
           offset_of(patch, g, r, row);
}

static void denoise(struct patch *patch, struct groups *g, const struct dn_rule *rule, bool piloted)
{
    const float steps = 4096;
    struct group group;
    prepare_to_shrink(&g->cubes, &patch->roots, piloted, &group);
    for (int t = 0; t < DN_MEMBERS; t++)
        shrink(&group, rule, t, piloted, g->cubes.noisy + t * 8, g->cubes.pilot + t * 8,
               g->removed + t * 8);
    g->noise_kept = across(group.noise_kept);
    for (int i = 0; i < 8 * ROWS; i++)
        g->weight[i] = (float)dn_group_weight(g->noise_kept[i]);
    transform_back(g->removed, patch->window[0] * (steps / 512 / dn_window_at(0)));
    for (int row = 0; row < 64; row++) {
        g->removed[row] = __builtin_convertvector((int_lanes)g->removed[row], lanes) / steps;
        for (int r = 0; r < ROWS; r++) {
            struct sample *samples = samples_of(patch, g, r, row);
            for (int x = 0; x < 8; x++) {
                samples[x].removed += g->weight[8 * r] * g->removed[row][8 * r + x];
                samples[x].weight += g->weight[8 * r] * patch->window[row % 8][x];
                samples[x].blocks++;
            }
        }
    }
}

static void denoise_patch(struct patch *patch, const struct dn_rule *rule)
{
    const struct example *e = patch->example;
    const int first = (int)(lrand48() % (FRAMES - ORIGINS + 1)), turn = (int)(lrand48() % 8);
    const int left = (int)(lrand48() % ((e->noisy->width - 8) / STEP - GRID + 2));
    const int top = (int)(lrand48() % ((e->noisy->height - 8) / STEP - GRID + 2));
    struct groups *g = patch->groups;
    for (int origin = first; origin < first + ORIGINS; origin++) {
        struct dn_groups_args args;
        example_describe(e, origin, origin + turn, &args);
        for (int i = 0; i < GRID * GRID; i += ROWS, g++) {
            g->first = dn_span_of(origin, 0, FRAMES - 1).first;
            load_cubes(&args, args.planes, left + i % GRID, top + i / GRID, &g->cubes);
            denoise(patch, g, rule, e->pilot->data);
        }
    }
}

/* Sets each sample's pull, once; adds up their squared errors and their count. */
static void judge(const struct patch *patch, const struct groups *g, double *squares, int *count)
{
    const float enough_blocks = 0.55f * DN_MEMBERS * 64 / (STEP * STEP);
    for (int i = 0; i < 64 * ROWS; i++) {
        const int64_t n = g->first + i % 64 / 8;
        const ptrdiff_t offset = offset_of(patch, g, i / 64, i % 64);
        const uint16_t *noisy = patch->example->noisy[n].data + offset,
                       *clean = patch->example->clean[n].data + offset;
        struct sample *samples = samples_of(patch, g, i / 64, i % 64);
        for (int x = 0; x < 8; x++) {
            if (samples[x].blocks < enough_blocks)
                continue;
            samples[x].removed /= samples[x].weight;
            const float error = (float)(noisy[x] - clean[x]) - samples[x].removed;
            samples[x] =
                (struct sample){.removed = samples[x].removed, .pull = error / samples[x].weight};
            *squares += error * error;
            ++*count;
        }
    }
}

/* How half the squared error changes with each removed coefficient; returns the same for the noise
 * that the group keeps, which acts through its weight. */
static lanes trace_back(const struct patch *patch, const struct groups *g, lanes slopes[64])
{
    lanes by_weight = {0};
    for (int row = 0; row < 64; row++) {
        lanes pull = {0}, mean_removed = {0};
        for (int r = 0; r < ROWS; r++) {
            const struct sample *samples = samples_of(patch, g, r, row);
            for (int x = 0; x < 8; x++) {
                pull[8 * r + x] = samples[x].pull;
                mean_removed[8 * r + x] = samples[x].removed;
            }
        }
        slopes[row] = -pull * patch->window[row % 8] * g->weight / 512;
        by_weight -= pull * (g->removed[row] - mean_removed * patch->window[row % 8]);
    }
    for (int y = 0; y < 8; y++)
        dct(slopes + y, 8);
    transform_along_space(&(struct slips){0}, slopes);
    return across(by_weight) * -0.5f * g->weight / g->noise_kept;
}

static float effect(struct group *group, const struct groups *g,
                    const float numbers[DN_RULE_FLOATS], int t, bool piloted,
                    const lanes slopes[64], lanes by_noise_kept)
{
    struct dn_rule rule;
    memcpy(&rule, numbers, sizeof rule);
    lanes removed[8];
    group->noise_kept = spread(0);
    shrink(group, &rule, t, piloted, g->cubes.noisy + t * 8, g->cubes.pilot + t * 8, removed);
    lanes sum = by_noise_kept * group->noise_kept;
    for (int u = 0; u < 8; u++)
        sum += slopes[t * 8 + u] * removed[u];
    sum = across(sum);
    return ROWS > 1 ? sum[0] + sum[8 * ROWS - 1] : sum[0];
}

/* The sizes of the nudges for temporal frequency t: 0 for the numbers that it does not use. */
static void nudge_sizes(int t, bool piloted, float sizes[DN_RULE_FLOATS])
{
    struct dn_rule all, used = {0};
    rule_scales(sizes);
    memcpy(&all, sizes, sizeof all);
    used.bias[t] = all.bias[t];
    used.bias[t].borrow *= (float)piloted;
    for (int j = 0; j < DN_HIDDEN; j++) {
        struct dn_unit *unit = &used.units[t > 0][j];
        *unit = all.units[t > 0][j];
        if (!piloted) {
            memset(unit->pilot, 0, sizeof unit->pilot);
            unit->apart = unit->to_borrow = 0;
        }
    }
    memcpy(sizes, &used, sizeof used);
}

static void add_gradient(const struct patch *patch, const struct groups *g, const float *numbers,
                         float sizes[DN_MEMBERS][DN_RULE_FLOATS], float gradient[DN_RULE_FLOATS])
{
    const bool piloted = patch->example->pilot->data;
    lanes slopes[64];
    const lanes by_noise_kept = trace_back(patch, g, slopes);
    struct group group;
    prepare_to_shrink(&g->cubes, &patch->roots, piloted, &group);
    for (int n = 0; n < DN_MEMBERS * NUDGES; n++) {
        const int t = n / NUDGES;
        const float *signs = patch->signs[lrand48() % PATTERNS];
        float up[DN_RULE_FLOATS], down[DN_RULE_FLOATS];
        for (int i = 0; i < DN_RULE_FLOATS; i++) {
            up[i] = numbers[i] + NUDGE * signs[i] * sizes[t][i];
            down[i] = numbers[i] - NUDGE * signs[i] * sizes[t][i];
        }
        const float change = effect(&group, g, up, t, piloted, slopes, by_noise_kept) -
                             effect(&group, g, down, t, piloted, slopes, by_noise_kept);
        for (int i = 0; i < DN_RULE_FLOATS; i++)
            gradient[i] += sizes[t][i] ? signs[i] * change / (NUDGE * NUDGES) : 0;
    }
}

static void find_gradient(const struct patch *patch, const struct dn_rule *rule, int count,
                          float gradient[DN_RULE_FLOATS])
{
    float numbers[DN_RULE_FLOATS], sizes[DN_MEMBERS][DN_RULE_FLOATS];
    memcpy(numbers, rule, sizeof numbers);
    for (int t = 0; t < DN_MEMBERS; t++)
        nudge_sizes(t, patch->example->pilot->data, sizes[t]);
    memset(gradient, 0, sizeof numbers);
    for (int v = 0; v < VECTORS; v++)
        add_gradient(patch, &patch->groups[v], numbers, sizes, gradient);
    for (int i = 0; i < DN_RULE_FLOATS; i++)
        gradient[i] /= (float)dn_max(count, 1);
}

double patch_error(struct patch *patch, const struct example *e, const struct dn_rule *rule,
                   float gradient[DN_RULE_FLOATS])
{
    patch->example = e;
    find_roots(&e->profile, &patch->roots);
    denoise_patch(patch, rule);
    double squares = 0;
    int count = 0;
    for (int v = 0; v < VECTORS; v++)
        judge(patch, &patch->groups[v], &squares, &count);
    if (gradient)
        find_gradient(patch, rule, count, gradient);
    for (int i = 0; i < VECTORS * ROWS * 64; i++)
        memset(samples_of(patch, &patch->groups[i / 64 / ROWS], i / 64 % ROWS, i % 64), 0,
               8 * sizeof(struct sample));
    return count < 500 ? 0 : squares / count;
}
