/* collab's groups. */
#include "launch.cuh"

#include "kernel/collab.h"

using lanes = float;
#define SHRINK_STEP static __device__ __forceinline__

SHRINK_STEP float spread(float value)
{
    return value;
}

SHRINK_STEP float magnitude(float x)
{
    return fabsf(x);
}

SHRINK_STEP float unit_range(float x)
{
    return __saturatef(x);
}

SHRINK_STEP float within(float x, float limit)
{
    return fminf(fmaxf(x, -limit), limit);
}

SHRINK_STEP float beside(float x)
{
    const int lane = threadIdx.x % 8;
    return __shfl_sync(ALL_LANES, x, lane ? lane - 1 : 1, 8) +
           __shfl_sync(ALL_LANES, x, lane < 7 ? lane + 1 : 6, 8);
}

SHRINK_STEP float lane_at(float x, int distance)
{
    return __shfl_sync(ALL_LANES, x, dn_clamp(threadIdx.x % 8 + distance, 0, 7), 8);
}

SHRINK_STEP float across(float x)
{
#pragma unroll
    for (int distance = 1; distance < 8; distance *= 2)
        x += __shfl_xor_sync(ALL_LANES, x, distance);
    return x;
}

#include "kernel/collab_shrink.h"

constexpr int GROUPS = 8; /* in a block */

/* A group between its transforms. Lanes write columns and read rows, or the reverse; the padding
 * keeps both, for the four groups of a warp, free of bank conflicts. */
struct alignas(16) cube {
    static constexpr int HALF = 36, PLANE = 68;
    float words[DN_MEMBERS * PLANE + 8];

    __device__ float &at(int t, int v, int x)
    {
        return words[t * PLANE + x / 4 * HALF + v * 4 + x % 4];
    }

    __device__ void read_row(int t, int v, float row[8])
    {
        const float4 a = reinterpret_cast<float4 &>(at(t, v, 0)),
                     b = reinterpret_cast<float4 &>(at(t, v, 4));
        row[0] = a.x, row[1] = a.y, row[2] = a.z, row[3] = a.w;
        row[4] = b.x, row[5] = b.y, row[6] = b.z, row[7] = b.w;
    }

    __device__ void write_row(int t, int v, const float row[8])
    {
        reinterpret_cast<float4 &>(at(t, v, 0)) = {row[0], row[1], row[2], row[3]};
        reinterpret_cast<float4 &>(at(t, v, 4)) = {row[4], row[5], row[6], row[7]};
    }
};

/* corner is that of the member with this lane's number. */
SHRINK_STEP void load_along_time(const dn_plane &shape, const uint16_t *const *frames, int corner,
                                 float scale, float x[64])
{
    int offsets[8];
#pragma unroll
    for (int y = 0; y < 8; y++)
        offsets[y] =
            min(y, shape.height - 1) * shape.stride_px + min(threadIdx.x % 8, shape.width - 1);
#pragma unroll
    for (int t = 0; t < DN_MEMBERS; t++) {
        const uint16_t *frame = frames[t];
        const int start = __shfl_sync(ALL_LANES, corner, t, 8);
#pragma unroll
        for (int y = 0; y < 8; y++)
            x[t * 8 + y] = dn_bits_float(__ldg(frame + (start + offsets[y])) | 0x4b000000) * scale -
                           8388608.0f * scale;
    }
#pragma unroll
    for (int y = 0; y < 8; y++)
        dct(x + y, 8);
}

SHRINK_STEP float noise_of(const dn_groups_args &args, const dn_group_plane &plane, dn_place start,
                           const float x[64])
{
    const float brightness =
        blockIdx.z ? across(dn_luma_share(&args, &plane, start.x, start.y, threadIdx.x % 8))
                   : brightness_of(x, args.to_8_bits);
    return sqrtf(plane.profile.level[dn_level_of(brightness)]) / args.to_8_bits;
}

/* Fills the noisy cube, after the pilot's if there is one, and returns the noise's strength. */
template <bool PILOTED>
SHRINK_STEP float load_cubes(const dn_groups_args &args, const dn_group_plane &plane,
                             dn_place start, int corner, cube *cubes)
{
    float sigma = 0;
    slips found = {};
#pragma unroll 1
    for (int i = PILOTED; i >= 0; i--) {
        float x[64];
        load_along_time(plane.shape, i ? plane.pilot : plane.noisy, corner,
                        i ? dn_pilot_scale(&args) : 1, x);
        if (i == PILOTED) {
            sigma = noise_of(args, plane, start, x);
            find_slips(&found, x, sigma);
        }
#pragma unroll
        for (int t = 0; t < DN_MEMBERS; t++) {
            float column[8];
            without_slips(&found, t, x + t * 8, column);
            dct(column, 1);
#pragma unroll
            for (int v = 0; v < 8; v++)
                cubes[i * GROUPS].at(t, v, threadIdx.x % 8) = column[v];
        }
    }
    return sigma;
}

SHRINK_STEP void transform_rows(const group &g, cube &c, float moving[8])
{
#pragma unroll 1
    for (int t = 0; t < DN_MEMBERS; t++) {
        float row[8];
        c.read_row(t, threadIdx.x % 8, row);
        dct(row, 1);
        c.write_row(t, threadIdx.x % 8, row);
        if (t)
            add_moving(&g, row, moving);
    }
}

/* Returns the group's weight, and leaves what to remove, transformed back along its rows. */
template <bool PILOTED>
SHRINK_STEP int shrink_rows(const dn_group_plane &plane, const float *roots, float sigma,
                            cube *cubes)
{
    const int v = threadIdx.x % 8;
    float own_roots[8], per_roots[8];
#pragma unroll
    for (int u = 0; u < 8; u++) {
        own_roots[u] = roots[u * 8 + v];
        per_roots[u] = __fdividef(1, own_roots[u]);
    }
    group g;
    start_group(&g, own_roots, per_roots, sigma, v);
    transform_rows(g, cubes[0], g.noisy_moving);
    if (PILOTED)
        transform_rows(g, cubes[GROUPS], g.pilot_moving);
#pragma unroll 1
    for (int t = 0; t < DN_MEMBERS; t++) {
        float c[8], p[8], removed[8];
        cubes[0].read_row(t, v, c);
        if (PILOTED)
            cubes[GROUPS].read_row(t, v, p);
        shrink(&g, &plane.rule, t, PILOTED, c, p, removed);
        inverse_dct(removed, 1);
        cubes[0].write_row(t, v, removed);
    }
    return dn_group_weight(across(g.noise_kept));
}

SHRINK_STEP void add_to_sums(const dn_group_plane &plane, int corner, float scale, bool wanted,
                             cube &from)
{
    const int lane = threadIdx.x % 8;
    float x[64];
#pragma unroll
    for (int v = 0; v < 8; v++) {
#pragma unroll
        for (int t = 0; t < DN_MEMBERS; t++)
            x[t * 8 + v] = from.at(t, v, lane);
        inverse_dct(x + v, 8);
    }
    scale *= dn_window_at(lane);
#pragma unroll
    for (int t = 0; t < DN_MEMBERS; t++) {
        inverse_dct(x + t * 8, 1);
        uint32_t *column = plane.sums[t].removed + __shfl_sync(ALL_LANES, corner, t, 8) + lane;
        if (wanted) {
#pragma unroll
            for (int y = 0; y < 8; y++)
                atomicAdd(column + y * plane.shape.stride_px,
                          __float2int_rn(x[t * 8 + y] * (scale * dn_window_at(y))));
        }
    }
}

/* Eight lanes own a group: a column of all its blocks each, for the transforms along y and time,
 * and then a vertical frequency each, for the one along x and the shrinking. blockIdx.z is the
 * plane. */
template <bool PILOTED>
static __global__ void __launch_bounds__(8 * GROUPS, PILOTED ? 6 : 8)
    groups(const __grid_constant__ dn_groups_args args)
{
    __shared__ cube all_cubes[(1 + PILOTED) * GROUPS];
    __shared__ float roots[64];
    const dn_group_plane &plane = args.planes[blockIdx.z];
    if (blockIdx.x * GROUPS >= plane.columns || blockIdx.y >= plane.rows)
        return;
    const int lane = threadIdx.x % 8, column = blockIdx.x * GROUPS + threadIdx.x / 8;
    cube *cubes = all_cubes + threadIdx.x / 8;
    const dn_place start = dn_group_start(&args, &plane, column, blockIdx.y);
    const dn_place place =
        dn_follow(&args.tracks[lane], &plane.shape, plane.shift_x, plane.shift_y, start.x, start.y);
    const int corner = place.y * plane.shape.stride_px + place.x;
    roots[threadIdx.x] = sqrtf(plane.profile.spectrum[lane * 8 + threadIdx.x / 8]);
    const float sigma = load_cubes<PILOTED>(args, plane, start, corner, cubes);
    __syncthreads();
    const int weight = shrink_rows<PILOTED>(plane, roots, sigma, cubes);
    __syncwarp();
    add_to_sums(plane, corner, dn_removed_scale(&args, weight), column < plane.columns, cubes[0]);
    if (column < plane.columns)
        atomicAdd(plane.sums[lane].weights + corner, weight);
}

void dn_cuda_groups(dn_stream *stream, const dn_groups_args *args)
{
    dim3 grid(0, 0, 0);
    bool piloted = false;
    for (unsigned p = 0; p < DN_MAX_PLANES; p++) {
        const dn_group_plane &plane = args->planes[p];
        if (plane.rows)
            grid =
                dim3(max(grid.x, dn_div_up(plane.columns, GROUPS)), max(grid.y, plane.rows), p + 1);
        piloted |= plane.pilot[0] != nullptr;
    }
    dn_launch(stream, piloted ? groups<true> : groups<false>, grid, 8 * GROUPS, 0, *args);
}
