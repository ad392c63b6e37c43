/* knn. A block stages a tile in shared memory; a thread owns a column of ROWS pixels, so that each
 * sample it reads serves several of them. */
#include "launch.cuh"

#include "kernel/knn.h"

constexpr int LANES = 32, WARPS = 4, ROWS = 8;
constexpr int TILE_WIDTH = LANES, TILE_HEIGHT = WARPS * ROWS;
constexpr int PITCH = TILE_WIDTH + 2 * DN_KNN_MAX_RADIUS;

using tile_plane = float[TILE_HEIGHT + 2 * DN_KNN_MAX_RADIUS][PITCH];

template <int PLANES> struct pixel {
    float sample[PLANES]; /* times the group's scale */
    float pull[PLANES];   /* the sum of weight * (neighbour - sample) */
    float total;
    unsigned alike;
};

template <int PLANES, int RADIUS>
static __device__ void load_tile(tile_plane *tile, const dn_knn_args &args, dn_group_tile at)
{
    constexpr int WIDTH = TILE_WIDTH + 2 * RADIUS, HEIGHT = TILE_HEIGHT + 2 * RADIUS;
    const dn_plane *planes = args.in.plane + args.groups.group[at.group].first;
#pragma unroll 4
    for (int i = threadIdx.y * LANES + threadIdx.x; i < WIDTH * HEIGHT; i += LANES * WARPS) {
        const int x = i % WIDTH, y = i / WIDTH;
        const int index = dn_clamp(at.y + y - RADIUS, 0, planes->height - 1) * planes->stride_px +
                          dn_clamp(at.x + x - RADIUS, 0, planes->width - 1);
#pragma unroll
        for (int c = 0; c < PLANES; c++)
            tile[c][y][x] = planes[c].data[index] * args.scale[at.group];
    }
}

/* The exponent is taken from that of the limit for being alike, so its sign is the answer. That
 * multiplies every weight by one factor, which cancels. */
template <int PLANES>
static __device__ void add_neighbour(pixel<PLANES> &own, const float (&neighbour)[PLANES],
                                     float exponent)
{
    float difference[PLANES];
#pragma unroll
    for (int c = 0; c < PLANES; c++) {
        difference[c] = neighbour[c] - own.sample[c];
        exponent += difference[c] * difference[c];
    }
    const float weight = dn_exp2_neg(exponent);
#pragma unroll
    for (int c = 0; c < PLANES; c++)
        own.pull[c] += weight * difference[c];
    own.total += weight;
    own.alike += __float_as_uint(exponent) >> 31;
}

template <int PLANES, int RADIUS>
static __device__ void search(pixel<PLANES> (&own)[ROWS], const tile_plane *tile, float falloff)
{
#pragma unroll 1
    for (int dx = -RADIUS; dx <= RADIUS; dx++) {
        const float across = falloff * (dx * dx) - DN_KNN_ALIKE_EXPONENT;
#pragma unroll
        for (int y = -RADIUS; y < ROWS + RADIUS; y++) {
            float neighbour[PLANES];
#pragma unroll
            for (int c = 0; c < PLANES; c++)
                neighbour[c] = tile[c][threadIdx.y * ROWS + RADIUS + y][threadIdx.x + RADIUS + dx];
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                if (dn_abs(y - row) <= RADIUS)
                    add_neighbour(own[row], neighbour, across + falloff * ((y - row) * (y - row)));
        }
    }
}

template <int PLANES>
static __device__ void store(const pixel<PLANES> (&own)[ROWS], const dn_knn_args &args,
                             dn_group_tile at)
{
    const dn_group &group = args.groups.group[at.group];
    const int x = at.x + threadIdx.x, top = at.y + threadIdx.y * ROWS;
    const int rows = x < group.width ? group.height - top : 0;
    const float unscale = 1 / args.scale[at.group];
    unsigned smooth = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        smooth |= (own[row].alike >= args.smooth_count) << row;
    if (args.diagnostic) {
#pragma unroll 1
        for (int row = 0; row < min(rows, ROWS); row++)
            dn_knn_paint(&args, x, top + row, smooth >> row & 1);
        return;
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const float share = __fdividef(dn_knn_share(args.lerp, smooth >> row & 1), own[row].total);
#pragma unroll
        for (int c = 0; c < PLANES; c++)
            if (row < rows)
                dn_row(&args.out.plane[group.first + c], top + row)[x] = dn_round_code(
                    (own[row].sample[c] + share * own[row].pull[c]) * unscale, args.peak);
    }
}

template <int PLANES, int RADIUS>
static __device__ void filter_tile(tile_plane *tile, const dn_knn_args &args, dn_group_tile at)
{
    load_tile<PLANES, RADIUS>(tile, args, at);
    __syncthreads();
    pixel<PLANES> own[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int c = 0; c < PLANES; c++)
            own[row].sample[c] = tile[c][threadIdx.y * ROWS + RADIUS + row][threadIdx.x + RADIUS];
    search<PLANES, RADIUS>(own, tile, args.falloff);
    store(own, args, at);
}

template <bool RGB, int RADIUS>
static __global__ void __launch_bounds__(LANES *WARPS) knn(const __grid_constant__ dn_knn_args args)
{
    __shared__ tile_plane tile[RGB ? 3 : 2];
    const dn_group_tile at = dn_groups_tile(&args.groups, TILE_WIDTH, TILE_HEIGHT, blockIdx.x);
    if constexpr (RGB)
        filter_tile<3, RADIUS>(tile, args, at);
    else if (args.groups.group[at.group].planes == 2)
        filter_tile<2, RADIUS>(tile, args, at);
    else
        filter_tile<1, RADIUS>(tile, args, at);
}

void dn_cuda_knn(dn_stream *stream, const dn_knn_args *args)
{
    static constexpr void (*kernels[2][DN_KNN_MAX_RADIUS])(dn_knn_args) = {
        {knn<false, 1>, knn<false, 2>, knn<false, 3>, knn<false, 4>, knn<false, 5>},
        {knn<true, 1>, knn<true, 2>, knn<true, 3>, knn<true, 4>, knn<true, 5>},
    };
    dn_launch(stream, kernels[args->format.rgb][args->radius - 1],
              dn_groups_tiles(&args->groups, TILE_WIDTH, TILE_HEIGHT), dim3(LANES, WARPS), 0,
              *args);
}
