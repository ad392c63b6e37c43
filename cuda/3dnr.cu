/* 3dnr. A thread block stages one frame's tile at a time in shared memory, with a ring of blocks
 * around it. A thread owns one 4x4 block in every plane of its group. */
#include "launch.cuh"

#include "kernel/3dnr.h"
#include "run.cuh"

constexpr int SIDE = DN_3DNR_SIDE, SAMPLES = DN_3DNR_SAMPLES;
constexpr int COLUMNS = 16, ROWS = 8, THREADS = COLUMNS * ROWS;
constexpr int PITCH = COLUMNS + 2, STAGED = PITCH * (ROWS + 2);

struct staged_tile {
    float gain[STAGED]; /* for each block as a candidate */
    float4 line[][STAGED];
};

template <int PLANES> struct block {
    float sample[PLANES * SAMPLES];

    __device__ void set_line(int index, float4 line)
    {
        memcpy(sample + index * SIDE, &line, sizeof line);
    }

    __device__ float4 line(int index) const
    {
        const float *at = sample + index * SIDE;
        return make_float4(at[0], at[1], at[2], at[3]);
    }
};

static __device__ float4 read_four(const float *at)
{
    return __ldg(reinterpret_cast<const float4 *>(at));
}

static __device__ float4 read_four(const uint16_t *at)
{
    const uint2 codes = __ldg(reinterpret_cast<const uint2 *>(at));
    return make_float4(dn_code_to_float(codes.x & 0xffff), dn_code_to_float(codes.x >> 16),
                       dn_code_to_float(codes.y & 0xffff), dn_code_to_float(codes.y >> 16));
}

/* Reads the nearest block that starts inside the plane, then repeats its edge where need be. */
template <int PLANES, typename Data>
static __device__ block<PLANES> read_block(Data data, const dn_plane &shape, int x, int y)
{
    const int last = shape.width - 1, start = dn_clamp(x, 0, last & -SIDE);
    block<PLANES> found;
#pragma unroll
    for (int i = 0; i < PLANES * SIDE; i++) {
        const int row = dn_clamp(y + i % SIDE, 0, shape.height - 1);
        found.set_line(i, read_four(data(i / SIDE) + (row * shape.stride_px + start)));
    }
    if (x < 0 || x + SIDE - 1 > last) {
        const int edge = x < 0 ? 0 : last - start;
#pragma unroll
        for (int i = 0; i < PLANES * SIDE; i++) {
            float *line = found.sample + i * SIDE;
#pragma unroll
            for (int k = 1; k < SIDE; k++)
                line[k] = k > edge ? line[k - 1] : line[k];
            if (x > last)
                line[0] = line[1] = line[2] = line[3];
        }
    }
    return found;
}

template <int PLANES>
static __device__ void stage(staged_tile &tile, const dn_nr3d_args &args, dn_group_tile at,
                             int frame)
{
    const int first = args.groups.group[at.group].first;
    const dn_plane &shape = args.in[0].plane[first];
    const auto input = [&](int c) { return args.in[frame].plane[first + c].data; };
    const auto last = [&](int c) { return args.last[first + c]; };
    for (int b = threadIdx.x; b < STAGED; b += THREADS) {
        const int x = at.x + (b % PITCH - 1) * SIDE, y = at.y + (b / PITCH - 1) * SIDE;
        const block<PLANES> found = frame < args.inputs ? read_block<PLANES>(input, shape, x, y)
                                                        : read_block<PLANES>(last, shape, x, y);
        float texture = 0;
#pragma unroll
        for (int k = 0; k < PLANES * SAMPLES; k++)
            texture += fabsf(found.sample[k] - found.sample[k / SAMPLES * SAMPLES + DN_3DNR_PIVOT]);
        tile.gain[b] = dn_3dnr_gain(&args, at.group, texture);
#pragma unroll
        for (int i = 0; i < PLANES * SIDE; i++)
            tile.line[i][b] = found.line(i);
    }
}

template <int PLANES> static __device__ block<PLANES> staged_block(const staged_tile &tile, int b)
{
    block<PLANES> found;
#pragma unroll
    for (int i = 0; i < PLANES * SIDE; i++)
        found.set_line(i, tile.line[i][b]);
    return found;
}

/* Adds weight * (candidate - own) to pull, and returns the weight. */
template <int PLANES>
static __device__ float add_candidate(block<PLANES> &pull, const block<PLANES> &own,
                                      const staged_tile &tile, int b)
{
    block<PLANES> difference = staged_block<PLANES>(tile, b);
    float distance[2] = {};
#pragma unroll
    for (int k = 0; k < PLANES * SAMPLES; k++) {
        difference.sample[k] -= own.sample[k];
        distance[k % 2] += difference.sample[k] * difference.sample[k];
    }
    const float weight = dn_exp2_neg((distance[0] + distance[1]) * tile.gain[b]);
#pragma unroll
    for (int k = 0; k < PLANES * SAMPLES; k++)
        pull.sample[k] += weight * difference.sample[k];
    return weight;
}

template <int PLANES>
static __device__ void store(const block<PLANES> &mean, const dn_nr3d_args &args, dn_group_tile at)
{
    const dn_group &group = args.groups.group[at.group];
    const int x = at.x + threadIdx.x % COLUMNS * SIDE, top = at.y + threadIdx.x / COLUMNS * SIDE;
#pragma unroll
    for (int i = 0; i < PLANES * SIDE; i++) {
        const int p = group.first + i / SIDE, y = top + i % SIDE;
        if (x >= group.width || y >= group.height)
            continue;
        const float4 line = mean.line(i);
        *reinterpret_cast<uint2 *>(dn_row(&args.out.plane[p], y) + x) = {
            dn_code_pair(line.x, line.y), dn_code_pair(line.z, line.w)};
        if (args.next[p])
            *reinterpret_cast<float4 *>(args.next[p] + (y * args.in[0].plane[p].stride_px + x)) =
                line;
    }
}

template <int PLANES>
static __device__ void filter_tile(staged_tile &tile, const dn_nr3d_args &args, dn_group_tile at)
{
    const int centre = (threadIdx.x / COLUMNS + 1) * PITCH + threadIdx.x % COLUMNS + 1;
    block<PLANES> own, pull = {};
    float total = 0;
    for (int frame = 0; frame < dn_3dnr_frames(&args); frame++) {
        stage<PLANES>(tile, args, at, frame);
        __syncthreads();
        if (frame == 0)
            own = staged_block<PLANES>(tile, centre);
#pragma unroll 1
        for (int b = centre - PITCH; b <= centre + PITCH; b += PITCH)
#pragma unroll(PLANES == 1 ? 3 : 1)
            for (int dx = -1; dx <= 1; dx++)
                total += add_candidate(pull, own, tile, b + dx);
        __syncthreads();
    }
    const float inverse_total = __frcp_rn(total);
#pragma unroll
    for (int k = 0; k < PLANES * SAMPLES; k++)
        own.sample[k] += pull.sample[k] * inverse_total;
    store(own, args, at);
}

template <bool RGB>
static __global__ void __launch_bounds__(THREADS, RGB ? 2 : 4)
    nr3d(const __grid_constant__ dn_nr3d_args args)
{
    extern __shared__ float4 shared[];
    staged_tile &tile = *reinterpret_cast<staged_tile *>(shared);
    const dn_group_tile at = dn_groups_tile(&args.groups, COLUMNS * SIDE, ROWS * SIDE, blockIdx.x);
    if constexpr (RGB)
        filter_tile<3>(tile, args, at);
    else if (args.groups.group[at.group].planes == 2)
        filter_tile<2>(tile, args, at);
    else
        filter_tile<1>(tile, args, at);
}

void dn_cuda_nr3d(dn_stream *stream, const dn_nr3d_args *args)
{
    const int planes = args->groups.group[args->groups.count - 1].planes;
    dn_launch(stream, planes == 3 ? nr3d<true> : nr3d<false>,
              dn_groups_tiles(&args->groups, COLUMNS * SIDE, ROWS * SIDE), THREADS,
              sizeof(staged_tile) + planes * SIDE * sizeof(float4[STAGED]), *args);
}
