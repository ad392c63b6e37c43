/* A task is a tile. It walks down the tile with a few offsets at a time, each of which keeps
 * running sums of its columns, so that the cost hardly depends on the patch's size. Within one
 * frame two patches give each other the same weight, so it is worked out once for both. */
#include "backend/cpu/nlm_search.h"

enum {
    LANES = 16,
    PITCH = DN_NLM_PITCH,
    AREA = DN_NLM_AREA,
    ORIGIN = DN_NLM_REACH * PITCH + DN_NLM_REACH,
    MAX_SUMS_BYTES = (DN_MAX_PLANES + 1) * DN_NLM_TILE_WIDTH * sizeof(uint64_t),
};

/* One offset on its way down the tile. */
struct offset {
    int x, y;
    int left, count, top; /* the pixels that it is weighed for */
    int32_t *columns;
    uint32_t (
        *weights)[PITCH]; /* a ring of the rows from top to 0, and later ones in their place */
    int newest;
};

struct scratch {
    float own[DN_MAX_PLANES * AREA], other[DN_MAX_PLANES * AREA]; /* the guide, scaled */
    uint32_t values[DN_MAX_PLANES * AREA];
    int32_t columns[DN_NLM_TERMS][PITCH], partial[4][PITCH], zeros[PITCH];
    uint32_t weights[DN_NLM_TERMS / 2 * (DN_NLM_MAX_SEARCH_RADIUS + 1)][PITCH];
    char sums[DN_NLM_TILE_HEIGHT * MAX_SUMS_BYTES];
};
_Static_assert(sizeof(struct scratch) <= DN_CPU_SCRATCH_BYTES, "a tile fits the scratch memory");

struct job {
    const struct dn_nlm_search *search;
    const struct dn_nlm_rule *rule;
    const void *args;
};

struct tile {
    struct job job;
    struct scratch *memory;
    int x, y, width, height;
    const float *own, *other; /* pixel (0, 0) of the guide, in this frame and the one searched */
    const uint32_t *values;
};

DN_INLINE void put(void *row, int x, int code, bool real, float scale)
{
    if (real)
        ((float *)row)[x] = (float)code * scale;
    else
        ((uint32_t *)row)[x] = code;
}

/* Copies the tile and a margin around it. Whole vectors read a little further, so that is filled
 * as well. */
DN_INLINE void stage(const struct tile *tile, void *origin, const uint16_t *plane, int margin,
                     bool real, float scale)
{
    const struct dn_nlm_search *s = tile->job.search;
    const bool mirror = tile->job.rule->mirror;
    const int end = tile->width + margin + LANES;
    const int inside = dn_max(-margin, -tile->x), outside = dn_min(end, s->width - tile->x);
    for (int y = -margin; y < tile->height + margin; y++) {
        const uint16_t *restrict from =
            plane + (ptrdiff_t)dn_nlm_border(tile->y + y, s->height, mirror) * s->stride_px;
        void *restrict to = (uint32_t *)origin + y * PITCH;
#pragma omp simd
        for (int x = inside; x < outside; x++)
            put(to, x, from[tile->x + x], real, scale);
        for (int x = -margin; x < inside; x++)
            put(to, x, from[dn_nlm_border(tile->x + x, s->width, mirror)], real, scale);
        for (int x = outside; x < end; x++)
            put(to, x, from[dn_nlm_border(tile->x + x, s->width, mirror)], real, scale);
    }
}

/* Returns where pixel (0, 0) is, which puts the first column of its patch at a vector's start. */
static const float *stage_guide(const struct tile *tile, float *areas, int frame)
{
    const struct dn_nlm_search *s = tile->job.search;
    float *origin = areas + ORIGIN + s->patch_radius % LANES;
    for (int c = 0; c < s->channels; c++)
        stage(tile, origin + c * AREA, s->guide[frame][c], s->search_radius + s->patch_radius, true,
              s->scale);
    return origin;
}

static const void *stage_values(const struct tile *tile, int frame)
{
    const struct dn_nlm_search *s = tile->job.search;
    const bool real = tile->job.rule->float_values;
    if (real && s->scale == 1 && s->value[frame][0] == s->guide[frame][0])
        return tile->other;
    uint32_t *origin = tile->memory->values + ORIGIN;
    for (int c = 0; c < s->channels; c++) {
        if (real)
            stage(tile, origin + c * AREA, s->value[frame][c], s->search_radius, true, 1);
        else
            stage(tile, origin + c * AREA, s->value[frame][c], s->search_radius, false, 1);
    }
    return origin;
}

/* A row of pixel pairs that enters the columns, and the one that leaves them. */
struct slide {
    int32_t *columns;
    const float *a, *b;
    int count;
    int leaving; /* where that row lies from this one; 0 while the columns fill */
    float redness;
};

DN_INLINE int32_t distance_at(struct slide s, int x, enum dn_nlm_metric metric, int channels)
{
    const float a[] = {s.a[x], s.a[x + (channels > 1) * AREA], s.a[x + (channels - 1) * AREA]};
    const float b[] = {s.b[x], s.b[x + (channels > 1) * AREA], s.b[x + (channels - 1) * AREA]};
    return dn_float_bits(dn_nlm_limit(dn_nlm_distance(metric, channels, a, b, s.redness)));
}

DN_INLINE void slide_as(struct slide s, enum dn_nlm_metric metric, int channels)
{
    if (s.leaving) {
#pragma omp simd
        for (int x = 0; x < s.count; x++)
            s.columns[x] += distance_at(s, x, metric, channels) -
                            distance_at(s, x + s.leaving, metric, channels);
    } else {
#pragma omp simd
        for (int x = 0; x < s.count; x++)
            s.columns[x] += distance_at(s, x, metric, channels) - dn_float_bits(DN_NLM_WHOLE);
    }
}

static void slide_columns(const struct tile *tile, const struct offset *offset, int y, bool full)
{
    const struct dn_nlm_search *s = tile->job.search;
    const int at = y * PITCH + offset->left - s->patch_radius;
    const struct slide slide = {offset->columns,
                                tile->own + at,
                                tile->other + at + offset->y * PITCH + offset->x,
                                dn_align_up(offset->count + 2 * s->patch_radius, LANES),
                                full ? -(2 * s->patch_radius + 1) * PITCH : 0,
                                s->redness};
    if (s->metric == DN_NLM_SQUARED)
        DN_WITH_CHANNELS(s->channels, slide_as, slide, DN_NLM_SQUARED);
    else if (s->metric == DN_NLM_ABSOLUTE)
        DN_WITH_CHANNELS(s->channels, slide_as, slide, DN_NLM_ABSOLUTE);
    else
        slide_as(slide, DN_NLM_RGB, 3);
}

static const int32_t *add_three(int32_t *sum, const int32_t *a, const int32_t *b, const int32_t *c,
                                int count)
{
    count = dn_align_up(count, LANES);
#pragma omp simd
    for (int x = 0; x < count; x++)
        sum[x] = dn_nlm_add(a[x], b[x], c[x]);
    return sum;
}

static int oldest(const struct offset *offset)
{
    return offset->newest == -offset->top ? 0 : offset->newest + 1;
}

/* A patch's side is written in base 3, and its sum put together from sums of 1, 3 and 9 columns. */
static void weigh_row(const struct tile *tile, struct offset *offset)
{
    struct scratch *memory = tile->memory;
    const int32_t *part[8] = {NULL, memory->zeros, memory->zeros}, *sums = offset->columns;
    int parts = 0, span = 1, spans = 2 * tile->job.search->patch_radius + 1;
    for (int level = 0; spans > 3; level++, spans /= 3, span *= 3) {
        while (spans % 3)
            part[parts++] = sums + --spans * span;
        sums = add_three(memory->partial[level], sums, sums + span, sums + 2 * span,
                         offset->count + (spans - 3) * span);
    }
    while (spans)
        part[parts++] = sums + --spans * span;
    for (; parts > 3; parts -= 2)
        part[parts - 3] = add_three(memory->partial[3], part[parts - 3], part[parts - 2],
                                    part[parts - 1], offset->count);
    offset->newest = oldest(offset);
    tile->job.rule->weigh(tile->job.args, part[0], part[1], part[2],
                          offset->weights[offset->newest], dn_align_up(offset->count, LANES));
}

/* Offsets are numbered row by row through the search window. A paired one also stands for its
 * opposite, whose weights are its own, moved by the offset. */
static struct offset start_offset(const struct tile *tile, int number, bool paired, int slot)
{
    const int radius = tile->job.search->search_radius, side = 2 * radius + 1;
    const int x = number % side - radius, y = number / side - radius;
    const int patch_radius = tile->job.search->patch_radius;
    struct offset offset = {
        .x = x,
        .y = y,
        .left = paired ? dn_min(-x, 0) : 0,
        .count = tile->width + (paired ? dn_abs(x) : 0),
        .top = paired ? -y : 0,
        .columns = tile->memory->columns[slot],
        .weights = tile->memory->weights + slot * (paired ? radius + 1 : 1),
    };
    memset(offset.columns, 0, sizeof *tile->memory->columns);
    for (int row = offset.top - patch_radius; row < patch_radius; row++) {
        slide_columns(tile, &offset, row, row > offset.top + patch_radius);
        if (row >= offset.top + patch_radius)
            weigh_row(tile, &offset);
    }
    return offset;
}

static void gather_row(const struct tile *tile, const struct offset *offsets, int count,
                       bool paired, int y)
{
    const uint32_t *values = tile->values + y * PITCH;
    struct dn_nlm_terms terms;
    int n = 0;
    for (const struct offset *o = offsets; o < offsets + count; o++) {
        terms.weight[n] = o->weights[o->newest] - o->left;
        terms.value[n++] = values + o->y * PITCH + o->x;
        if (paired) {
            terms.weight[n] = o->weights[oldest(o)] - o->left - o->x;
            terms.value[n++] = values - o->y * PITCH - o->x;
        }
    }
    for (; n < DN_NLM_TERMS; n++) {
        terms.weight[n] = tile->memory->zeros;
        terms.value[n] = values;
    }
    const struct dn_nlm_rule *rule = tile->job.rule;
    rule->gather(&terms, tile->job.search->channels, tile->memory->sums + y * rule->sums_bytes,
                 dn_align_up(tile->width, LANES));
}

static void take_offsets(const struct tile *tile, int first, int count, bool paired)
{
    struct offset offsets[DN_NLM_TERMS];
    for (int i = 0; i < count; i++)
        offsets[i] = start_offset(tile, first + i, paired, i);
    for (int y = 0; y < tile->height; y++) {
        for (int i = 0; i < count; i++)
            slide_columns(tile, &offsets[i], y + tile->job.search->patch_radius,
                          y > offsets[i].top);
        for (int i = 0; i < count; i++)
            weigh_row(tile, &offsets[i]);
        gather_row(tile, offsets, count, paired, y);
    }
}

static void search_frame(struct tile *tile, int frame)
{
    const struct dn_nlm_search *s = tile->job.search;
    const bool paired = frame == s->centre;
    tile->other = paired ? tile->own : stage_guide(tile, tile->memory->other, frame);
    tile->values = stage_values(tile, frame);
    const int side = 2 * s->search_radius + 1, end = side * side;
    const int at_once = paired ? DN_NLM_TERMS / 2 : DN_NLM_TERMS;
    for (int first = paired ? end / 2 + 1 : 0; first < end; first += at_once)
        take_offsets(tile, first, dn_min(at_once, end - first), paired);
}

static void filter_tile(const void *context, int index, void *scratch)
{
    struct tile tile = {.job = *(const struct job *)context, .memory = scratch};
    const struct dn_nlm_search *s = tile.job.search;
    const struct dn_nlm_rule *rule = tile.job.rule;
    const int across = dn_div_up(s->width, DN_NLM_TILE_WIDTH);
    tile.x = index % across * DN_NLM_TILE_WIDTH;
    tile.y = index / across * DN_NLM_TILE_HEIGHT;
    tile.width = dn_min(s->width - tile.x, DN_NLM_TILE_WIDTH);
    tile.height = dn_min(s->height - tile.y, DN_NLM_TILE_HEIGHT);
    memset(tile.memory->zeros, 0, sizeof tile.memory->zeros);
    memset(tile.memory->sums, 0, tile.height * rule->sums_bytes);
    tile.own = stage_guide(&tile, tile.memory->own, s->centre);
    for (int frame = 0; frame < s->frames; frame++)
        search_frame(&tile, frame);
    for (int y = 0; y < tile.height; y++) {
        const ptrdiff_t at = (ptrdiff_t)(tile.y + y) * s->stride_px + tile.x;
        for (int c = 0; c < s->channels; c++)
            if (s->out[c])
                rule->finish(tile.job.args, tile.memory->sums + y * rule->sums_bytes, c,
                             s->value[s->centre][c] + at, s->out[c] + at, tile.width);
    }
}

void DN_CPU(nlm_search)(struct dn_stream *stream, const struct dn_nlm_search *search,
                        const struct dn_nlm_rule *rule, const void *args)
{
    const int tiles =
        dn_div_up(search->width, DN_NLM_TILE_WIDTH) * dn_div_up(search->height, DN_NLM_TILE_HEIGHT);
    dn_cpu_run(stream, tiles, filter_tile, &(struct job){search, rule, args});
}
