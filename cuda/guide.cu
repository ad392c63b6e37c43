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

/* Rows above the picture that the first threads start at, so that theirs start with a block's. */
static __host__ __device__ int rows_above(dn_warp_axis axis)
{
    return (axis.overlap / 2 >> axis.shift) % OWNED;
}

/* Adds one block's pixels. A code's bits, read as a float, are the code times 2^-149. */
template <int PLANES>
static __device__ __forceinline__ void add_block(float (&sum)[OWNED][PLANES],
                                                 const dn_warp_args &args, int2 pixel, int2 block,
                                                 const float (&weight)[OWNED])
{
    const dn_vector vector = dn_field_cell(&args.field[blockIdx.z], block.x, block.y);
    const int x = pixel.x + dn_warp_shift(args.x, vector.x, block.x, block.y);
    const int y = pixel.y + dn_warp_shift(args.y, vector.y, block.x, block.y);
#pragma unroll
    for (int r = 0; r < OWNED; r++) {
        const unsigned at =
            dn_clamp(y + r, 0, args.height - 1) * args.stride_px + dn_clamp(x, 0, args.width - 1);
#pragma unroll
        for (int p = 0; p < PLANES; p++)
            sum[r][p] += weight[r] * __uint_as_float(__ldg(args.from[blockIdx.z][p] + at));
    }
}

/* A thread owns OWNED pixels of a column, in all planes of the frame blockIdx.z. */
template <int PLANES>
static __global__ void __launch_bounds__(TILE *BLOCK_Y)
    warp(const __grid_constant__ dn_warp_args args)
{
    /* By depth into a block, and 0 past it. Two of these make 2^100, which lifts the codes. */
    __shared__ float window[2 * DN_WARP_MAX_BLOCK + 1];
    const unsigned end = 2 * (args.x.step + args.x.overlap),
                   index = threadIdx.y * TILE + threadIdx.x;
    if (index <= end)
        window[index] = index < end ? 0x1p50f * dn_warp_weight(args.x, index) : 0;
    __syncthreads();

    const int x = min(blockIdx.x * TILE + threadIdx.x, args.width - 1);
    const int y = blockIdx.y * TILE + threadIdx.y * OWNED - rows_above(args.y);
    const int last_column = dn_warp_last_block(args.x, x);
    float sum[OWNED][PLANES] = {}, total[OWNED] = {};
    for (int j = dn_warp_last_block(args.y, y + OWNED - 1); dn_warp_depth(args.y, y, j) < int(end);
         j--)
        for (int i = last_column; dn_warp_covers(args.x, x, i); i--) {
            float weight[OWNED];
#pragma unroll
            for (int r = 0; r < OWNED; r++) {
                weight[r] = window[dn_warp_depth(args.x, x, i)] *
                            window[min(unsigned(dn_warp_depth(args.y, y + r, j)), end)];
                total[r] += weight[r];
            }
            add_block(sum, args, {x, y}, {i, j}, weight);
        }

#pragma unroll
    for (int r = 0; r < OWNED; r++) {
        const float gain = __fdividef(0x1p49f, total[r] * 0x1p-100f);
#pragma unroll
        for (int p = 0; p < PLANES; p++)
            if (blockIdx.x * TILE + threadIdx.x == x && y + r >= 0 && y + r < args.height)
                args.to[blockIdx.z][p][(y + r) * args.stride_px + x] =
                    dn_round_code(sum[r][p] * gain, UINT16_MAX);
    }
}

void dn_cuda_warp(dn_stream *stream, const dn_warp_args *args)
{
    static constexpr void (*kernels[])(dn_warp_args) = {warp<1>, warp<2>, warp<3>,
                                                        warp<4>, nullptr, warp<6>};
    const int rows = rows_above(args->y) + args->height;
    dn_launch(stream, kernels[args->planes - 1],
              dim3(dn_div_up(args->width, TILE), dn_div_up(rows, TILE), args->frames),
              dim3(TILE, BLOCK_Y), 0, *args);
}
