/* Finishing a frame of collab. */
#include "launch.cuh"

#include "kernel/collab.h"

constexpr int TILE_QUADS = 32, TILE_ROWS = 32, FINISH_WARPS = 8;

/* The weights of the blocks whose top row is y, spread over the 4 samples from x. */
static __device__ float4 spread_along_row(const uint32_t *weights, const dn_plane &plane, int x,
                                          int y)
{
    float near[12];
#pragma unroll
    for (int i = 0; i < 12; i += 4) {
        const int at = x + i - 8;
        uint4 words = {};
        if (y >= 0 && y < plane.height && at >= 0 && x < plane.width)
            words = __ldg(reinterpret_cast<const uint4 *>(weights + y * plane.stride_px + at));
        near[i] = dn_code_to_float(words.x), near[i + 1] = dn_code_to_float(words.y);
        near[i + 2] = dn_code_to_float(words.z), near[i + 3] = dn_code_to_float(words.w);
    }
    float sums[4] = {};
#pragma unroll
    for (int i = 0; i < 32; i++)
        sums[i / 8] += dn_window_at(i % 8) * near[8 + i / 8 - i % 8];
    return {sums[0], sums[1], sums[2], sums[3]};
}

static __device__ void finish_quad(const dn_finish_args &args, int x, int y, float4 weights)
{
    const int p = blockIdx.z, at = y * args.noisy.plane[p].stride_px + x;
    uint4 *sums = reinterpret_cast<uint4 *>(args.sums[p].removed + at);
    const uint4 removed = *sums;
    const ushort4 noisy = *reinterpret_cast<const ushort4 *>(args.noisy.plane[p].data + at);
    const auto finish = [&](int i, int code, uint32_t sum, float weight) {
        return dn_finish_sample(code, sum, weight, dn_dither(i, y), args.depth, args.pilot);
    };
    *reinterpret_cast<ushort4 *>(args.out.plane[p].data + at) = {
        finish(0, noisy.x, removed.x, weights.x), finish(1, noisy.y, removed.y, weights.y),
        finish(2, noisy.z, removed.z, weights.z), finish(3, noisy.w, removed.w, weights.w)};
    *sums = *reinterpret_cast<uint4 *>(args.stale[p] + at) = uint4{};
}

/* A block owns a tile of plane blockIdx.z, and a thread 4 samples in each of several rows. */
static __global__ void finish(const __grid_constant__ dn_finish_args args)
{
    __shared__ float4 spread_rows[TILE_ROWS + 7][TILE_QUADS];
    const dn_plane &plane = args.noisy.plane[blockIdx.z];
    const int left = blockIdx.x * TILE_QUADS * 4, x = left + threadIdx.x * 4,
              top = blockIdx.y * TILE_ROWS;
    if (left >= plane.width || top >= plane.height)
        return;
#pragma unroll
    for (int row = threadIdx.y; row < TILE_ROWS + 7; row += FINISH_WARPS)
        spread_rows[row][threadIdx.x] =
            spread_along_row(args.sums[blockIdx.z].weights, plane, x, top + row - 7);
    __syncthreads();
    for (int row = threadIdx.y; row < TILE_ROWS && top + row < plane.height && x < plane.width;
         row += FINISH_WARPS) {
        float4 weights = {};
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const float4 above = spread_rows[row + 7 - i][threadIdx.x];
            weights.x += dn_window_at(i) * above.x, weights.y += dn_window_at(i) * above.y;
            weights.z += dn_window_at(i) * above.z, weights.w += dn_window_at(i) * above.w;
        }
        finish_quad(args, x, top + row, weights);
    }
}

void dn_cuda_finish(dn_stream *stream, const dn_finish_args *args)
{
    const dn_plane &luma = args->noisy.plane[0];
    dn_launch(stream, finish,
              dim3(dn_div_up(luma.width, TILE_QUADS * 4), dn_div_up(luma.height, TILE_ROWS),
                   args->planes),
              dim3(TILE_QUADS, FINISH_WARPS), 0, *args);
}
