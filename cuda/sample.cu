/* Noise samples. A block, of one warp, owns a sample. */
#include "launch.cuh"

#include "kernel/sample.h"

constexpr int LANES = 32;

static __global__ void sample(const __grid_constant__ dn_sample_args args)
{
    __shared__ dn_sample_work work;
    __shared__ dn_sample result;
    const int lane = threadIdx.x;
    if (lane == 0)
        result = {};
    dn_sample_load(&args, blockIdx.x, &work, lane, LANES);
    __syncwarp();
    int stillness = dn_sample_stillness(&args, &work, lane, LANES);
    for (int distance = 1; distance < LANES; distance *= 2)
        stillness = max(stillness, __shfl_xor_sync(ALL_LANES, stillness, distance));
    dn_sample_along_time(&args, &work, lane, LANES);
    __syncwarp();
    dn_sample_sliding(&args, &work, lane, LANES);
    dn_sample_along_space(&args, work.b, work.a, lane, LANES);
    __syncwarp();
    dn_sample_along_space(&args, work.a, work.b, lane, LANES);
    __syncwarp();
    dn_sample_energies(&args, &work, &result, lane, LANES);
    __syncwarp();
    if (lane == 0)
        dn_sample_sum_up(&args, &work, static_cast<dn_stillness>(stillness), &result);
    __syncwarp();
    /* The samples lie in host memory, so they leave in wide stores. */
    for (int i = lane; i < sizeof result / sizeof(uint32_t); i += LANES)
        reinterpret_cast<uint32_t *>(&args.samples[blockIdx.x])[i] =
            reinterpret_cast<uint32_t *>(&result)[i];
}

void dn_cuda_sample(dn_stream *stream, const dn_sample_args *args)
{
    dn_launch(stream, sample, args->columns * args->rows, LANES, 0, *args);
}
