/* Unpacking and packing. A thread owns 8 samples of a row; blockIdx.z is the plane. */
#include "launch.cuh"

#include "kernel/convert.h"
#include "run.cuh"

constexpr int BLOCK_X = 32, BLOCK_Y = 8;

template <int BYTES> struct alignas(RUN *BYTES) run_of_bytes {
    uint8_t byte[RUN * BYTES];
};

/* Whether a whole run lies at an address where one wide access can move it. */
static __device__ bool is_wide(const dn_channel &channel, const uint8_t *at, int remaining)
{
    return remaining >= RUN && channel.step_bytes == channel.sample_bytes &&
           (reinterpret_cast<uintptr_t>(at) & (RUN * channel.sample_bytes - 1)) == 0;
}

template <int BYTES>
static __device__ void read_wide(dn_channel channel, const uint8_t *at, int peak, run_of_codes &run)
{
    channel.sample_bytes = BYTES;
    const run_of_bytes<BYTES> bytes = *reinterpret_cast<const run_of_bytes<BYTES> *>(at);
#pragma unroll
    for (int i = 0; i < RUN; i++)
        run.code[i] = dn_channel_read(&channel, bytes.byte + i * BYTES, peak);
}

template <int BYTES>
static __device__ void write_wide(dn_channel channel, uint8_t *at, const run_of_codes &run)
{
    channel.sample_bytes = BYTES;
    run_of_bytes<BYTES> bytes;
#pragma unroll
    for (int i = 0; i < RUN; i++)
        dn_channel_write(&channel, bytes.byte + i * BYTES, run.code[i]);
    *reinterpret_cast<run_of_bytes<BYTES> *>(at) = bytes;
}

static __global__ void unpack(const __grid_constant__ dn_unpack_args args)
{
    const dn_plane &plane = args.frame.plane[blockIdx.z];
    const dn_channel &channel = args.image.channel[blockIdx.z];
    const int x = (blockIdx.x * BLOCK_X + threadIdx.x) * RUN,
              y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x >= plane.width || y >= plane.height)
        return;
    const uint8_t *at = channel.data + y * channel.stride_bytes + x * channel.step_bytes;
    run_of_codes run = {};
    if (!is_wide(channel, at, plane.width - x)) {
#pragma unroll
        for (int i = 0; i < RUN; i++)
            if (x + i < plane.width)
                run.code[i] = dn_channel_read(&channel, at + i * channel.step_bytes, args.peak);
    } else if (channel.sample_bytes == 1) {
        read_wide<1>(channel, at, args.peak, run);
    } else {
        read_wide<2>(channel, at, args.peak, run);
    }
    run_at(plane, x, y) = run;
}

static __device__ run_of_codes finished_run(const dn_pack_args &args, int x, int y)
{
    const float keep = args.keep[blockIdx.z];
    if (keep == 1)
        return run_at(args.source.plane[blockIdx.z], x, y);
    run_of_codes run = run_at(args.filtered.plane[blockIdx.z], x, y);
    if (keep != 0) {
        const run_of_codes source = run_at(args.source.plane[blockIdx.z], x, y);
#pragma unroll
        for (int i = 0; i < RUN; i++)
            run.code[i] = dn_keep_grain(run.code[i], source.code[i], keep);
    }
    return run;
}

static __global__ void pack(const __grid_constant__ dn_pack_args args)
{
    const dn_plane &plane = args.source.plane[blockIdx.z];
    const dn_channel &channel = args.image.channel[blockIdx.z];
    const int x = (blockIdx.x * BLOCK_X + threadIdx.x) * RUN,
              y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x >= plane.width || y >= plane.height)
        return;
    const run_of_codes run = finished_run(args, x, y);
    uint8_t *at = channel.data + y * channel.stride_bytes + x * channel.step_bytes;
    if (!is_wide(channel, at, plane.width - x)) {
#pragma unroll
        for (int i = 0; i < RUN; i++)
            if (x + i < plane.width)
                dn_channel_write(&channel, at + i * channel.step_bytes, run.code[i]);
    } else if (channel.sample_bytes == 1) {
        write_wide<1>(channel, at, run);
    } else {
        write_wide<2>(channel, at, run);
    }
}

static __global__ void opponent(const __grid_constant__ dn_opponent_args args)
{
    const dn_plane *from = args.from.plane;
    const int x = (blockIdx.x * BLOCK_X + threadIdx.x) * RUN,
              y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x >= from->width || y >= from->height)
        return;
    run_of_codes a = run_at(from[0], x, y), b = run_at(from[1], x, y), c = run_at(from[2], x, y);
#pragma unroll
    for (int i = 0; i < RUN; i++)
        dn_opponent_pixel(&args, args.to_rgb, a.code[i], b.code[i], c.code[i], &a.code[i],
                          &b.code[i], &c.code[i]);
    run_at(args.to.plane[0], x, y) = a;
    run_at(args.to.plane[1], x, y) = b;
    run_at(args.to.plane[2], x, y) = c;
}

static dim3 grid_for(const dn_plane &luma, int planes)
{
    return dim3(dn_div_up(luma.width, BLOCK_X * RUN), dn_div_up(luma.height, BLOCK_Y), planes);
}

void dn_cuda_unpack(dn_stream *stream, const dn_unpack_args *args)
{
    dn_launch(stream, unpack, grid_for(args->frame.plane[0], args->planes), dim3(BLOCK_X, BLOCK_Y),
              0, *args);
}

void dn_cuda_pack(dn_stream *stream, const dn_pack_args *args)
{
    dn_launch(stream, pack, grid_for(args->source.plane[0], args->planes), dim3(BLOCK_X, BLOCK_Y),
              0, *args);
}

void dn_cuda_opponent(dn_stream *stream, const dn_opponent_args *args)
{
    dn_launch(stream, opponent, grid_for(args->from.plane[0], 1), dim3(BLOCK_X, BLOCK_Y), 0, *args);
}
