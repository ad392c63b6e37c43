/* 3dnr on the CPU. A task is a tile of blocks, laid out so that a vector runs across blocks. */
#include "kernel/3dnr.h"

#include <math.h>

#include "backend/cpu.h"
#include "backend/cpu/rows.h"

enum {
    SIDE = DN_3DNR_SIDE,
    SAMPLES = DN_3DNR_SAMPLES,
    COLUMNS = 48, /* of blocks in a tile */
    ROWS = 32,
    LANES = __BIGGEST_ALIGNMENT__ / sizeof(float), /* in a vector register */
    PITCH = COLUMNS + 16,
    LEAD = 8, /* blocks before the tile's own; only the last is searched */
    CANDIDATES = 9 * DN_3DNR_MAX_FRAMES,
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

struct block_row {
    float sample[DN_MAX_PLANES][SAMPLES][PITCH];
    float gain[PITCH]; /* for each block as a candidate */
};

struct tile {
    struct block_row ring[DN_3DNR_MAX_FRAMES][3];
    float weight[CANDIDATES][COLUMNS];
    float inverse_total[COLUMNS];
    float mean[SIDE][COLUMNS];
    float line[PITCH * SIDE];
};

struct work {
    const struct dn_nr3d_args *args;
    const struct dn_group *group;
    struct dn_group_tile at;
    struct tile *tile;
};

static void load_line(const struct work *work, int frame, int p, int y)
{
    const struct dn_nr3d_args *args = work->args;
    const struct dn_plane *plane = &args->in[frame < args->inputs ? frame : 0].plane[p];
    const int left = work->at.x - LEAD * SIDE, end = dn_min(plane->width - left, PITCH * SIDE);
    const int begin = dn_max(-left, 0);
    const ptrdiff_t start = (ptrdiff_t)dn_clamp(y, 0, plane->height - 1) * plane->stride_px + left;
    float *restrict line = work->tile->line;
    if (frame < args->inputs) {
#pragma omp simd
        for (int x = begin; x < end; x++)
            line[x] = plane->data[start + x];
    } else {
        memcpy(line + begin, args->last[p] + start + begin, (end - begin) * sizeof *line);
    }
    for (int x = 0; x < begin; x++)
        line[x] = line[begin];
    for (int x = end; x < PITCH * SIDE; x++)
        line[x] = line[end - 1];
}

/* row counts blocks from the tile's top, and starts at -1. */
static struct block_row *ring_row(const struct work *work, int frame, int row)
{
    return &work->tile->ring[frame][(row + 1) % 3];
}

DN_INLINE void load_row(const struct work *work, int planes, int frame, int row)
{
    struct block_row *restrict blocks = ring_row(work, frame, row);
    const float *restrict line = work->tile->line;
    for (int c = 0; c < planes; c++) {
        for (int j = 0; j < SIDE; j++) {
            load_line(work, frame, work->group->first + c, work->at.y + row * SIDE + j);
#pragma omp simd
            for (int b = 0; b < PITCH; b++)
                for (int i = 0; i < SIDE; i++)
                    blocks->sample[c][j * SIDE + i][b] = line[b * SIDE + i];
        }
    }
    float texture[PITCH] = {0};
    for (int c = 0; c < planes; c++)
        for (int k = 0; k < SAMPLES; k++)
#pragma omp simd
            for (int b = 0; b < PITCH; b++)
                texture[b] += fabsf(blocks->sample[c][k][b] - blocks->sample[c][DN_3DNR_PIVOT][b]);
#pragma omp simd
    for (int b = 0; b < PITCH; b++)
        blocks->gain[b] = dn_3dnr_gain(work->args, work->at.group, texture[b]);
}

/* The weights of the three blocks that each block of the row finds in another row. */
DN_INLINE void weigh(float (*restrict weight)[COLUMNS], const struct block_row *restrict own,
                     const struct block_row *restrict other, int planes)
{
#pragma omp simd
    for (int b = LEAD; b < LEAD + COLUMNS; b++) {
        float left = 0, middle = 0, right = 0;
#pragma GCC unroll 48
        for (int i = 0; i < planes * SAMPLES; i++) {
            const float sample = own->sample[i / SAMPLES][i % SAMPLES][b];
            const float *found = other->sample[i / SAMPLES][i % SAMPLES];
            left += (found[b - 1] - sample) * (found[b - 1] - sample);
            middle += (found[b] - sample) * (found[b] - sample);
            right += (found[b + 1] - sample) * (found[b + 1] - sample);
        }
        weight[0][b - LEAD] = dn_exp2_neg(left * other->gain[b - 1]);
        weight[1][b - LEAD] = dn_exp2_neg(middle * other->gain[b]);
        weight[2][b - LEAD] = dn_exp2_neg(right * other->gain[b + 1]);
    }
}

/* Line j of each block's weighted mean. The sums stay in registers, a vector of blocks at a time.
 */
static void average(struct tile *restrict tile, const struct block_row *const *rows, int count,
                    int c, int j)
{
    for (int first = 0; first < COLUMNS; first += LANES) {
        lanes sum[SIDE] = {0};
        for (int n = 0; n < count; n++) {
            DN_UNROLL
            for (int dx = -1; dx <= 1; dx++) {
                const lanes weight = *(const lanes *)&tile->weight[3 * n + 1 + dx][first];
                DN_UNROLL
                for (int i = 0; i < SIDE; i++)
                    sum[i] += weight *
                              *(const lanes *)&rows[n]->sample[c][j * SIDE + i][LEAD + first + dx];
            }
        }
        for (int i = 0; i < SIDE; i++)
            *(lanes *)&tile->mean[i][first] = sum[i] * *(const lanes *)&tile->inverse_total[first];
    }
}

static void store_line(const struct work *work, int p, int y)
{
    const struct dn_nr3d_args *args = work->args;
    struct tile *restrict tile = work->tile;
    const int width = dn_min(work->group->width - work->at.x, COLUMNS * SIDE), peak = args->peak;
    uint16_t *restrict out = dn_row(&args->out.plane[p], y) + work->at.x;
#pragma omp simd
    for (int b = 0; b < COLUMNS; b++)
        for (int i = 0; i < SIDE; i++)
            tile->line[b * SIDE + i] = tile->mean[i][b];
#pragma omp simd
    for (int x = 0; x < width; x++)
        out[x] = dn_round_code(tile->line[x], peak);
    if (args->next[p])
        memcpy(args->next[p] + (ptrdiff_t)y * args->in[0].plane[p].stride_px + work->at.x,
               tile->line, width * sizeof(float));
}

DN_INLINE void filter_row(const struct work *work, int planes, int row)
{
    struct tile *tile = work->tile;
    const struct block_row *rows[3 * DN_3DNR_MAX_FRAMES];
    const int count = 3 * dn_3dnr_frames(work->args), top = work->at.y + row * SIDE;
    for (int r = 0; r < count; r++) {
        rows[r] = ring_row(work, r / 3, row + r % 3 - 1);
        weigh(tile->weight + 3 * r, ring_row(work, 0, row), rows[r], planes);
    }
    float total[COLUMNS] = {0};
    for (int n = 0; n < 3 * count; n++)
#pragma omp simd
        for (int b = 0; b < COLUMNS; b++)
            total[b] += tile->weight[n][b];
#pragma omp simd
    for (int b = 0; b < COLUMNS; b++)
        tile->inverse_total[b] = 1 / total[b];
    for (int c = 0; c < planes; c++) {
        for (int j = 0; j < dn_min(work->group->height - top, SIDE); j++) {
            average(tile, rows, count, c, j);
            store_line(work, work->group->first + c, top + j);
        }
    }
}

DN_INLINE void filter_rows(const struct work *work, int planes)
{
    const int rows = dn_min(dn_div_up(work->group->height - work->at.y, SIDE), ROWS);
    for (int row = -1; row <= rows; row++) {
        for (int frame = 0; frame < dn_3dnr_frames(work->args); frame++)
            load_row(work, planes, frame, row);
        if (row > 0)
            filter_row(work, planes, row - 1);
    }
}

static void filter_tile(const void *context, int index, void *scratch)
{
    const struct dn_nr3d_args *args = context;
    const struct dn_group_tile at =
        dn_groups_tile(&args->groups, COLUMNS * SIDE, ROWS * SIDE, index);
    const struct work work = {args, &args->groups.group[at.group], at, scratch};
    DN_WITH_CHANNELS(work.group->planes, filter_rows, &work);
}

void DN_CPU(nr3d)(struct dn_stream *stream, const struct dn_nr3d_args *args)
{
    dn_cpu_run(stream, dn_groups_tiles(&args->groups, COLUMNS * SIDE, ROWS * SIDE), filter_tile,
               args);
}
