/* The bilateral prefilter and the motion warp on the CPU. A task is a tile. */
#include "kernel/guide.h"

#include <math.h>

#include "backend/cpu.h"
#include "backend/cpu/rows.h"

enum {
    TILE_WIDTH = 240,
    TILE_HEIGHT = 32,
    MARGIN = DN_BILATERAL_MAX_RADIUS,
    PITCH = TILE_WIDTH + 2 * MARGIN,
    AREA = PITCH * (TILE_HEIGHT + 2 * MARGIN),
};

struct tile {
    int x, y, width, height;
};

static int tile_count(int width, int height)
{
    return dn_div_up(width, TILE_WIDTH) * dn_div_up(height, TILE_HEIGHT);
}

static struct tile tile_at(int width, int height, int index)
{
    const int across = dn_div_up(width, TILE_WIDTH);
    const int x = index % across * TILE_WIDTH, y = index / across * TILE_HEIGHT;
    return (struct tile){x, y, dn_min(width - x, TILE_WIDTH), dn_min(height - y, TILE_HEIGHT)};
}

struct smoothing {
    float sample[DN_MAX_PLANES][AREA];     /* scaled so that squared differences are exponents */
    float pull[DN_MAX_PLANES][TILE_WIDTH]; /* the sum of weight * (neighbour - sample) */
    float total[TILE_WIDTH];
};

DN_INLINE void take_neighbour(struct smoothing *restrict s, int at, int offset, float distance,
                              int channels)
{
#pragma omp simd
    for (int x = 0; x < TILE_WIDTH; x++) {
        float exponent = distance;
        for (int c = 0; c < channels; c++) {
            const float difference = s->sample[c][at + x + offset] - s->sample[c][at + x];
            exponent += difference * difference;
        }
        const float weight = dn_exp2_neg(exponent);
        s->total[x] += weight;
        for (int c = 0; c < channels; c++)
            s->pull[c][x] += weight * (s->sample[c][at + x + offset] - s->sample[c][at + x]);
    }
}

DN_INLINE void smooth_row(struct smoothing *s, const struct dn_bilateral_args *args, int at,
                          int channels)
{
    memset(s->pull, 0, sizeof s->pull);
    memset(s->total, 0, sizeof s->total);
    for (int dy = -args->radius; dy <= args->radius; dy++)
        for (int dx = -args->radius; dx <= args->radius; dx++)
            take_neighbour(s, at, dy * PITCH + dx, args->falloff * (float)(dx * dx + dy * dy),
                           channels);
}

static void smooth_tile(const void *context, int index, void *scratch)
{
    const struct dn_bilateral_args *args = context;
    const struct tile tile = tile_at(args->in[0].width, args->in[0].height, index);
    const float scale = sqrtf(args->range), gain = args->gain / scale;
    struct smoothing *s = scratch;
    for (int c = 0; c < args->channels; c++)
        for (int y = -args->radius; y < tile.height + args->radius; y++)
            dn_cpu_load_row(s->sample[c] + (MARGIN + y) * PITCH, PITCH, &args->in[c],
                            tile.x - MARGIN, tile.y + y, scale);
    for (int y = 0; y < tile.height; y++) {
        const int at = (MARGIN + y) * PITCH + MARGIN;
        DN_WITH_CHANNELS(args->channels, smooth_row, s, args, at);
        for (int c = 0; c < args->channels; c++) {
            uint16_t *restrict out = dn_row(&args->out[c], tile.y + y) + tile.x;
#pragma omp simd
            for (int x = 0; x < tile.width; x++)
                out[x] = dn_round_code((s->sample[c][at + x] + s->pull[c][x] / s->total[x]) * gain,
                                       UINT16_MAX);
        }
    }
}

void DN_CPU(bilateral)(struct dn_stream *stream, const struct dn_bilateral_args *args)
{
    dn_cpu_run(stream, tile_count(args->in[0].width, args->in[0].height), smooth_tile, args);
}

/* The pixels of a tile that one block covers along an axis, and its share in each of them. */
struct span {
    int first, count;
    float share[DN_WARP_MAX_BLOCK];
};

/* The blocks that touch a tile along an axis. */
struct spans {
    int first, count;
    struct span span[4 * TILE_WIDTH + DN_WARP_MAX_BLOCK];
};

struct blending {
    float sum[DN_WARP_MAX_PLANES][TILE_HEIGHT][TILE_WIDTH];
    struct spans columns, rows;
};

static void find_spans(struct spans *spans, struct dn_warp_axis axis, int first, int count)
{
    spans->first = dn_warp_last_block(axis, first);
    while (dn_warp_covers(axis, first, spans->first - 1))
        spans->first--;
    spans->count = dn_warp_last_block(axis, first + count - 1) - spans->first + 1;
    memset(spans->span, 0, spans->count * sizeof *spans->span);
    for (int pixel = first; pixel < first + count; pixel++) {
        const int last = dn_warp_last_block(axis, pixel);
        float total = 0;
        for (int block = last; dn_warp_covers(axis, pixel, block); block--)
            total += dn_warp_weight(axis, dn_warp_depth(axis, pixel, block));
        for (int block = last; dn_warp_covers(axis, pixel, block); block--) {
            struct span *span = &spans->span[block - spans->first];
            span->first = pixel - span->count;
            span->share[span->count++] =
                dn_warp_weight(axis, dn_warp_depth(axis, pixel, block)) / total;
        }
    }
}

/* Adds a block, whose first pixel is at (left, top) in the plane, to sum. */
static void blend_block(float *restrict sum, const struct dn_plane *plane, int left, int top,
                        const struct span *column, const struct span *row)
{
    const int count = column->count;
    const bool inside = left >= 0 && left + count <= plane->width;
    for (int y = 0; y < row->count; y++, sum += TILE_WIDTH) {
        const uint16_t *restrict from = dn_row(plane, dn_clamp(top + y, 0, plane->height - 1));
        if (inside) {
#pragma omp simd simdlen(8)
            for (int x = 0; x < count; x++)
                sum[x] += row->share[y] * column->share[x] * (float)from[left + x];
        } else {
            for (int x = 0; x < count; x++)
                sum[x] += row->share[y] * column->share[x] *
                          (float)from[dn_clamp(left + x, 0, plane->width - 1)];
        }
    }
}

static void blend_frame(struct blending *b, const struct dn_warp_args *args, struct tile tile,
                        int frame)
{
    memset(b->sum, 0, args->planes * sizeof *b->sum);
    for (int n = 0; n < b->rows.count * b->columns.count; n++) {
        const struct span *column = &b->columns.span[n % b->columns.count];
        const struct span *row = &b->rows.span[n / b->columns.count];
        const int i = b->columns.first + n % b->columns.count;
        const int j = b->rows.first + n / b->columns.count;
        const struct dn_vector vector = dn_field_cell(&args->field[frame], i, j);
        for (int p = 0; p < args->planes && column->count && row->count; p++) {
            const struct dn_plane plane = {(uint16_t *)args->from[frame][p], args->width,
                                           args->height, args->stride_px};
            blend_block(&b->sum[p][row->first - tile.y][column->first - tile.x], &plane,
                        column->first + dn_warp_shift(args->x, vector.x, i, j),
                        row->first + dn_warp_shift(args->y, vector.y, i, j), column, row);
        }
    }
}

static void warp_tile(const void *context, int index, void *scratch)
{
    const struct dn_warp_args *args = context;
    const struct tile tile = tile_at(args->width, args->height, index);
    struct blending *b = scratch;
    find_spans(&b->columns, args->x, tile.x, tile.width);
    find_spans(&b->rows, args->y, tile.y, tile.height);
    for (int frame = 0; frame < args->frames; frame++) {
        blend_frame(b, args, tile, frame);
        for (int p = 0; p < args->planes; p++)
            for (int y = 0; y < tile.height; y++) {
                uint16_t *restrict to =
                    args->to[frame][p] + (ptrdiff_t)(tile.y + y) * args->stride_px + tile.x;
#pragma omp simd
                for (int x = 0; x < tile.width; x++)
                    to[x] = dn_round_code(b->sum[p][y][x], UINT16_MAX);
            }
    }
}

void DN_CPU(warp)(struct dn_stream *stream, const struct dn_warp_args *args)
{
    dn_cpu_run(stream, tile_count(args->width, args->height), warp_tile, args);
}
