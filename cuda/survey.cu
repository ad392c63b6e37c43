/* The survey. A warp owns a cell, and a lane 8x2 samples of it at a time; blockIdx.z is the plane.
 */
#include "launch.cuh"

#include "kernel/survey.h"
#include "run.cuh"

constexpr int WARPS = 16;

struct sums {
    float sum, detail, change;
};

static __device__ void add_run(sums &to, const dn_plane &plane, const dn_plane &previous, int x,
                               int y)
{
    const int below = min(y + 1, plane.height - 1);
    const run_of_codes rows[4] = {run_at(plane, x, y), run_at(plane, x, below),
                                  run_at(previous, x, y), run_at(previous, x, below)};
#pragma unroll
    for (int i = 0; i < RUN; i += 2) {
        if (x + i >= plane.width)
            break;
        float left[4], right[4];
#pragma unroll
        for (int r = 0; r < 4; r++) {
            left[r] = dn_code_to_float(rows[r].code[i]);
            right[r] = x + i + 1 < plane.width ? dn_code_to_float(rows[r].code[i + 1]) : left[r];
        }
        to.sum += left[0] + right[0] + left[1] + right[1];
        to.detail += dn_quad_detail(left[0], right[0], left[1], right[1]);
#pragma unroll
        for (int r = 0; r < 2; r++) {
            const float a = left[r] - left[r + 2], b = right[r] - right[r + 2];
            to.change += a * a + b * b;
        }
    }
}

static __device__ dn_cell survey_cell(const dn_survey_args &args, int column)
{
    const dn_plane &plane = args.frame.plane[blockIdx.z];
    const int left = column * args.side, top = blockIdx.y * args.side;
    const int width = min(args.side, plane.width - left);
    const int height = min(args.side, plane.height - top);
    sums total = {};
    const int runs = dn_div_up(width, RUN);
#pragma unroll 2
    for (int i = threadIdx.x; i < runs * dn_div_up(height, 2); i += 32)
        add_run(total, plane, args.previous.plane[blockIdx.z], left + i % runs * RUN,
                top + i / runs * 2);
    for (int distance = 16; distance; distance /= 2) {
        total.sum += __shfl_xor_sync(ALL_LANES, total.sum, distance);
        total.detail += __shfl_xor_sync(ALL_LANES, total.detail, distance);
        total.change += __shfl_xor_sync(ALL_LANES, total.change, distance);
    }
    return dn_cell_from_sums(&args, width, height, total.sum, total.detail, total.change);
}

static __global__ void survey(const __grid_constant__ dn_survey_args args)
{
    __shared__ dn_cell cells[WARPS];
    const dn_plane &plane = args.frame.plane[blockIdx.z];
    const int columns = dn_div_up(plane.width, args.side), first = blockIdx.x * WARPS;
    if (first >= columns || blockIdx.y * args.side >= plane.height)
        return;
    if (first + threadIdx.y < columns) {
        const dn_cell cell = survey_cell(args, first + threadIdx.y);
        if (threadIdx.x == 0)
            cells[threadIdx.y] = cell;
    }
    __syncthreads();
    /* The cells lie in host memory, where each separate store is a trip over the bus. */
    float *to = reinterpret_cast<float *>(&args.cells[blockIdx.z][blockIdx.y * columns + first]);
    const int word = threadIdx.y * 32 + threadIdx.x;
    if (word < min(WARPS, columns - first) * sizeof(dn_cell) / sizeof(float))
        to[word] = reinterpret_cast<float *>(cells)[word];
}

void dn_cuda_survey(dn_stream *stream, const dn_survey_args *args)
{
    const dn_plane &luma = args->frame.plane[0];
    const dim3 grid(dn_div_up(luma.width, args->side * WARPS), dn_div_up(luma.height, args->side),
                    args->planes);
    dn_launch(stream, survey, grid, dim3(32, WARPS), 0, *args);
}
