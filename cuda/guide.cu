/* The bilateral prefilter and the motion warp. */
#include "launch.cuh"

#include "kernel/guide.h"

constexpr int TILE = 32, BLOCK_Y = 8, OWNED = TILE / BLOCK_Y;

/* A block owns a square tile, and a thread OWNED pixels of one column. */
template <int C>
static __global__ void __launch_bounds__(TILE *BLOCK_Y)
    bilateral(const __grid_constant__ dn_bilateral_args args)
{
    constexpr int PITCH = TILE + 2 * DN_BILATERAL_MAX_RADIUS;
    __shared__ float tile[PITCH][C][PITCH];
    const int radius = args.radius, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    const float scale = sqrtf(args.range);
    for (int y = threadIdx.y; y < TILE + 2 * radius; y += BLOCK_Y)
        for (int x = threadIdx.x; x < TILE + 2 * radius; x += TILE)
            for (int c = 0; c < C; c++)
                tile[y][c][x] = scale * dn_code_to_float(dn_sample_clamped(
                                            &args.in[c], left + x - radius, top + y - radius));
    __syncthreads();

    const int x = threadIdx.x + radius, y = threadIdx.y * OWNED + radius;
    float own[OWNED][C], pull[OWNED][C] = {}, total[OWNED] = {};
    for (int i = 0; i < OWNED; i++)
        for (int c = 0; c < C; c++)
            own[i][c] = tile[y + i][c][x];
    for (int dx = -radius; dx <= radius; dx++) {
        float dy = -radius;
        const float across = args.falloff * dn_code_to_float(dx * dx);
#pragma unroll 4
        for (int row = y - radius; row <= y + radius; row++, dy++) {
            const float distance = across + args.falloff * dy * dy;
#pragma unroll
            for (int i = 0; i < OWNED; i++) {
                float difference[C], exponent = distance;
                for (int c = 0; c < C; c++) {
                    difference[c] = tile[row + i][c][x + dx] - own[i][c];
                    exponent += difference[c] * difference[c];
                }
                const float weight = dn_exp2_neg(exponent);
                total[i] += weight;
                for (int c = 0; c < C; c++)
                    pull[i][c] += weight * difference[c];
            }
        }
    }

    for (int i = 0; i < OWNED; i++) {
        const int out_x = left + threadIdx.x, out_y = top + threadIdx.y * OWNED + i;
        for (int c = 0; c < C; c++)
            if (out_x < args.out[c].width && out_y < args.out[c].height)
                dn_row(&args.out[c], out_y)[out_x] = dn_round_code(
                    (own[i][c] + pull[i][c] / total[i]) * (args.gain / scale), UINT16_MAX);
    }
}

void dn_cuda_bilateral(dn_stream *stream, const dn_bilateral_args *args)
{
    dn_launch(stream,
              args->channels == 1   ? bilateral<1>
              : args->channels == 2 ? bilateral<2>
                                    : bilateral<3>,
              dim3(dn_div_up(args->in[0].width, TILE), dn_div_up(args->in[0].height, TILE)),
              dim3(TILE, BLOCK_Y), 0, *args);
}

/* A thread owns one pixel in all planes of the frame blockIdx.z. */
template <int PLANES> static __global__ void warp(const __grid_constant__ dn_warp_args args)
{
    const int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x >= args.width || y >= args.height)
        return;
    const int frame = blockIdx.z, last_column = dn_warp_last_block(args.x, x);
    float sum[PLANES] = {}, total = 0;
    for (int j = dn_warp_last_block(args.y, y); dn_warp_covers(args.y, y, j); j--) {
        const float row_weight = dn_warp_weight(args.y, y, j);
        for (int i = last_column; dn_warp_covers(args.x, x, i); i--) {
            const dn_vector vector = dn_field_cell(&args.field[frame], i, j);
            const int from_x =
                dn_clamp(x + dn_warp_shift(args.x, vector.x, i, j), 0, args.width - 1);
            const int from_y =
                dn_clamp(y + dn_warp_shift(args.y, vector.y, i, j), 0, args.height - 1);
            const float weight = row_weight * dn_warp_weight(args.x, x, i);
            total += weight;
            for (int p = 0; p < PLANES; p++)
                sum[p] +=
                    weight *
                    dn_code_to_float(__ldg(args.from[frame][p] + from_y * args.stride_px + from_x));
        }
    }
    for (int p = 0; p < PLANES; p++)
        args.to[frame][p][y * args.stride_px + x] = dn_round_code(sum[p] / total, UINT16_MAX);
}

void dn_cuda_warp(dn_stream *stream, const dn_warp_args *args)
{
    static constexpr void (*kernels[])(dn_warp_args) = {warp<1>, warp<2>, warp<3>,
                                                        warp<4>, nullptr, warp<6>};
    dn_launch(stream, kernels[args->planes - 1],
              dim3(dn_div_up(args->width, TILE), dn_div_up(args->height, BLOCK_Y), args->frames),
              dim3(TILE, BLOCK_Y), 0, *args);
}
