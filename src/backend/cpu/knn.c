/* knn on the CPU. A task is a tile, kept as one run of floats so that an offset is one number.
 * Two pixels give each other the same weight, so it is worked out once for both. */
#include "kernel/knn.h"

#include "backend/cpu.h"
#include "backend/cpu/rows.h"

enum {
    MARGIN = 8, /* columns on each side of a tile; what is summed in them is never used */
    TILE_WIDTH = 112,
    TILE_HEIGHT = 24,
    PITCH = TILE_WIDTH + 2 * MARGIN,
    AREA = PITCH * TILE_HEIGHT,
    HALO = PITCH * (DN_KNN_MAX_RADIUS + 2), /* samples before and after the tile's own rows */
};

struct tile {
    float sample[DN_MAX_PLANES][HALO + AREA + HALO]; /* times the group's scale */
    float weight[HALO + AREA];
    float pull[DN_MAX_PLANES][AREA]; /* the sum of weight * (neighbour - sample) */
    float total[AREA];
    int alike[AREA];
};

static void start_tile(struct tile *tile, const struct dn_knn_args *args, struct dn_group_tile at)
{
    const struct dn_group *group = &args->groups.group[at.group];
    for (int c = 0; c < group->planes; c++) {
        for (int y = -args->radius - 1; y <= TILE_HEIGHT + args->radius; y++)
            dn_cpu_load_row(tile->sample[c] + HALO + y * PITCH, PITCH,
                            &args->in.plane[group->first + c], at.x - MARGIN, at.y + y,
                            args->scale[at.group]);
        memset(tile->pull[c], 0, sizeof tile->pull[c]);
    }
#pragma omp simd
    for (int i = 0; i < AREA; i++) {
        tile->total[i] = 1;
        tile->alike[i] = 1;
    }
}

DN_INLINE void weigh(struct tile *restrict tile, int planes, int begin, int offset, float distance)
{
#pragma omp simd
    for (int i = begin; i < begin + PITCH; i++) {
        float exponent = distance;
        for (int c = 0; c < planes; c++) {
            const float difference = tile->sample[c][HALO + i + offset] - tile->sample[c][HALO + i];
            exponent += difference * difference;
        }
        tile->weight[HALO + i] = dn_exp2_neg(exponent);
    }
}

DN_INLINE void gather(struct tile *restrict tile, int planes, int begin, int offset)
{
    const float alike = dn_exp2_neg(DN_KNN_ALIKE_EXPONENT);
#pragma omp simd
    for (int i = begin; i < begin + PITCH; i++) {
        const float ahead = tile->weight[HALO + i], behind = tile->weight[HALO + i - offset];
        tile->total[i] += ahead + behind;
        tile->alike[i] += (ahead > alike) + (behind > alike);
        for (int c = 0; c < planes; c++) {
            const float *sample = tile->sample[c] + HALO;
            tile->pull[c][i] += ahead * (sample[i + offset] - sample[i]) +
                                behind * (sample[i - offset] - sample[i]);
        }
    }
}

/* Weighing stays a row ahead, so that gathering never waits for a store. */
DN_INLINE void search(struct tile *tile, const struct dn_knn_args *args, int planes)
{
    for (int dy = 0; dy <= args->radius; dy++) {
        for (int dx = dy ? -args->radius : 1; dx <= args->radius; dx++) {
            const int offset = dy * PITCH + dx;
            const float distance = DN_KNN_FALLOFF(args->radius) * (float)(dx * dx + dy * dy);
            memset(tile->weight + HALO - dy * PITCH - MARGIN, 0, MARGIN * sizeof(float));
            for (int y = -dy; y <= TILE_HEIGHT; y++) {
                if (y < TILE_HEIGHT)
                    weigh(tile, planes, y * PITCH, offset, distance);
                if (y > 0)
                    gather(tile, planes, (y - 1) * PITCH, offset);
            }
        }
    }
}

static void store_row(uint16_t *restrict to, const struct tile *restrict tile, int c, int begin,
                      int width, const struct dn_knn_args *args, float unscale)
{
    const int smooth_count = DN_KNN_SMOOTH_COUNT(args->radius), peak = args->peak;
    const float at_edge = args->share[false], more = args->share[true] - at_edge;
#pragma omp simd
    for (int x = 0; x < width; x++) {
        const int i = begin + x;
        const float share =
            (at_edge + more * (float)(tile->alike[i] >= smooth_count)) / tile->total[i];
        to[x] =
            dn_round_code((tile->sample[c][HALO + i] + share * tile->pull[c][i]) * unscale, peak);
    }
}

static void store_tile(const struct tile *tile, const struct dn_knn_args *args,
                       struct dn_group_tile at)
{
    const struct dn_group *group = &args->groups.group[at.group];
    const int width = dn_min(group->width - at.x, TILE_WIDTH);
    for (int y = 0; y < dn_min(group->height - at.y, TILE_HEIGHT); y++) {
        const int begin = y * PITCH + MARGIN;
        if (args->diagnostic) {
            for (int x = 0; x < width; x++)
                dn_knn_paint(args, at.x + x, at.y + y,
                             tile->alike[begin + x] >= DN_KNN_SMOOTH_COUNT(args->radius));
        } else {
            for (int c = 0; c < group->planes; c++)
                store_row(dn_row(&args->out.plane[group->first + c], at.y + y) + at.x, tile, c,
                          begin, width, args, 1 / args->scale[at.group]);
        }
    }
}

static void filter_tile(const void *context, int index, void *scratch)
{
    const struct dn_knn_args *args = context;
    const struct dn_group_tile at = dn_groups_tile(&args->groups, TILE_WIDTH, TILE_HEIGHT, index);
    const int planes = args->groups.group[at.group].planes;
    start_tile(scratch, args, at);
    DN_WITH_CHANNELS(planes, search, scratch, args);
    store_tile(scratch, args, at);
}

void DN_CPU(knn)(struct dn_stream *stream, const struct dn_knn_args *args)
{
    dn_cpu_run(stream, dn_groups_tiles(&args->groups, TILE_WIDTH, TILE_HEIGHT), filter_tile, args);
}
