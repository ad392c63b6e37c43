/* The motion search. A team of lanes owns a cell: each lane compares 4-pixel columns of the window,
 * four bytes at a time, and all then make the same choice from the team's sums. */
#include <type_traits>

#include "launch.cuh"

#include "kernel/motion.h"
#include "run.cuh"

constexpr int THREADS = 128;
constexpr uint64_t EACH_BYTE = 0x0101010101010101;

/* A team is 4 lanes across by BANDS down. BLOCK is the window's side, or 0 for any. */
template <int BLOCK, int BANDS> struct team {
    static constexpr int LANES = 4 * BANDS;

    static __device__ int total(int value)
    {
        const unsigned members = ((1u << LANES) - 1) << (threadIdx.x % 32 / LANES * LANES);
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            value += __shfl_xor_sync(members, value, distance);
        return value;
    }
};

/* Reads words from any byte address, a row at a time. */
struct word_reader {
    const uint32_t *word;
    int shift_bits, stride_words;

    __device__ word_reader(const uint8_t *at, int stride)
        : word(reinterpret_cast<const uint32_t *>(reinterpret_cast<uintptr_t>(at) & ~uintptr_t{3})),
          shift_bits(reinterpret_cast<uintptr_t>(at) % 4 * 8), stride_words(stride / 4)
    {
    }

    /* The words that start at the first COUNT bytes of the row. */
    template <int COUNT> __device__ void next(uint32_t (&words)[COUNT])
    {
        const uint32_t second = __ldg(word + 1);
        words[0] = __funnelshift_r(__ldg(word), second, shift_bits);
        if constexpr (COUNT > 1) {
            const uint32_t rest = __funnelshift_r(second, __ldg(word + 2), shift_bits);
#pragma unroll
            for (int i = 1; i < COUNT; i++)
                words[i] = __funnelshift_r(words[0], rest, 8 * i);
        }
        word += stride_words;
    }
};

template <int SIDE>
static __device__ __forceinline__ void compare_column(word_reader window, word_reader moved,
                                                      int rows, uint32_t mask, int *errors)
{
    uint32_t near[SIDE][SIDE];
#pragma unroll
    for (int dy = 1; dy < SIDE; dy++)
        moved.next(near[dy]);
#pragma unroll
    for (int y = 0; y < rows; y++) {
        uint32_t own[1];
        window.next(own);
#pragma unroll
        for (int i = 0; i < SIDE * (SIDE - 1); i++)
            near[i / SIDE][i % SIDE] = near[i / SIDE + 1][i % SIDE];
        moved.next(near[SIDE - 1]);
#pragma unroll
        for (int i = 0; i < SIDE * SIDE; i++) {
            const uint32_t difference = __vabsdiffu4(own[0], near[i / SIDE][i % SIDE]) & mask;
            errors[i] = __dp4a(difference, difference, static_cast<uint32_t>(errors[i]));
        }
    }
}

template <int SIDE, int BLOCK, int BANDS>
static __device__ __forceinline__ void compare(team<BLOCK, BANDS> team, const dn_probe *probe,
                                               int x, int y, int *errors)
{
    const int block = BLOCK ? BLOCK : probe->block, rows = block / BANDS;
    const int top = threadIdx.x / 4 % BANDS * rows;
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++)
        errors[i] = 0;
    for (int left = threadIdx.x % 4 * 4; left < block; left += 16) {
        const int offset = top * probe->stride + left;
        const int moved = offset + (y - SIDE / 2) * probe->stride + x - SIDE / 2;
        compare_column<SIDE>({probe->window + offset, probe->stride},
                             {probe->searched + moved, probe->stride}, rows,
                             !BLOCK && left + 2 == block ? 0xffff : ~0u, errors);
        if (BLOCK == 16)
            break;
    }
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++)
        errors[i] = team.total(errors[i]);
}

template <typename Team>
static __device__ __forceinline__ int error_at(Team team, const dn_probe *probe, int x, int y)
{
    int error;
    compare<1>(team, probe, x, y, &error);
    return error;
}

template <typename Team>
static __device__ __forceinline__ void errors_around(Team team, const dn_probe *probe, int x, int y,
                                                     int errors[9])
{
    compare<3>(team, probe, x, y, errors);
}

#define SEARCH_STEP static __device__ __forceinline__
#define MATCHER auto
#include "kernel/motion_search.h"

template <typename Team> static __global__ void match(const __grid_constant__ dn_match_args args)
{
    const int cell = (blockIdx.x * THREADS + threadIdx.x) / Team::LANES;
    const dn_field &field = args.found[0];
    if (cell < field.columns * field.rows)
        match_cell(Team{}, &args, blockIdx.y, cell % field.columns, cell / field.columns);
}

template <typename Team> static __global__ void track(const __grid_constant__ dn_track_args args)
{
    const int cell = (blockIdx.x * THREADS + threadIdx.x) / Team::LANES;
    const dn_field &field = args.found[0];
    if (cell < field.columns * field.rows)
        track_cell(Team{}, &args, blockIdx.y, cell % field.columns, cell / field.columns);
}

template <typename Team>
static __global__ void similar(const __grid_constant__ dn_similar_args args)
{
    const int cell = (blockIdx.x * THREADS + threadIdx.x) / Team::LANES;
    const dn_field &field = args.found[0];
    if (cell < field.columns * field.rows)
        similar_cell(Team{}, &args, cell % field.columns, cell / field.columns);
}

using usual_team = team<16, 1>;
using any_team = team<0, 1>;
using quick_team = team<16, 4>; /* for levels too small to fill the GPU */

void dn_cuda_match(dn_stream *stream, const dn_match_args *args)
{
    const int cells = args->found[0].columns * args->found[0].rows;
    const bool usual = args->block == 16, small = usual && cells < 4096;
    const int lanes = small ? quick_team::LANES : usual_team::LANES;
    dn_launch(stream,
              small   ? match<quick_team>
              : usual ? match<usual_team>
                      : match<any_team>,
              dim3(dn_div_up(cells, THREADS / lanes), args->found[1].data ? 2 : 1), THREADS, 0,
              *args);
}

void dn_cuda_track(dn_stream *stream, const dn_track_args *args)
{
    const int cells = args->found[0].columns * args->found[0].rows;
    dn_launch(stream, args->block == 16 ? track<usual_team> : track<any_team>,
              dim3(dn_div_up(cells, THREADS / usual_team::LANES), 2), THREADS, 0, *args);
}

void dn_cuda_similar(dn_stream *stream, const dn_similar_args *args)
{
    const int cells = args->found[0].columns * args->found[0].rows;
    dn_launch(stream, similar<any_team>, dn_div_up(cells, THREADS / any_team::LANES), THREADS, 0,
              *args);
}

/* The 8 pixels of level 0 from x, a multiple of 8. Those past the row's end mean nothing. */
static __device__ uint64_t narrow_run(const dn_pyramid_args &args, int x, int y)
{
    static_assert(RUN == DN_BLANK_RUN);
    const run_of_codes run = run_at(args.plane, x, y);
    uint64_t bytes = 0;
#pragma unroll
    for (int i = 0; i < RUN; i++)
        bytes |= uint64_t{dn_level_code(run.code[i], args.gain, args.lift, args.shift)} << 8 * i;
    const int first = bytes & 255;
    const bool blank =
        first <= DN_BLACKEST && bytes == first * EACH_BYTE && x + RUN <= args.plane.width;
    return bytes + (blank ? dn_blank_pattern(x, y, args.blank_step) * EACH_BYTE : 0);
}

/* A thread owns 8 pixels of level 0, its border included. */
static __global__ void narrow(const __grid_constant__ dn_pyramid_args args)
{
    const dn_level &level = args.levels[0];
    const int x = (blockIdx.x * blockDim.x + threadIdx.x) * RUN - DN_LEVEL_BORDER_PX;
    const int y = blockIdx.y * blockDim.y + threadIdx.y - DN_LEVEL_BORDER_PX;
    if (x >= level.width + DN_LEVEL_BORDER_PX || y >= level.height + DN_LEVEL_BORDER_PX)
        return;
    const int last = level.width - 1, from = dn_clamp(x, 0, last) / RUN * RUN;
    uint64_t bytes = narrow_run(args, from, dn_clamp(y, 0, level.height - 1));
    if (x < 0 || x + RUN > level.width) {
        const uint64_t edge = (bytes >> (x < 0 ? 0 : 8 * (last - from)) & 255) * EACH_BYTE;
        const uint64_t inside = x < 0 || x > last ? 0 : (1ull << 8 * (level.width - x)) - 1;
        bytes = (bytes & inside) | (edge & ~inside);
    }
    *reinterpret_cast<uint64_t *>(level.origin + y * level.stride + x) = bytes;
}

/* The sum of a square of level 0, which is read a whole row at a time. */
template <int SIDE> static __device__ int sum_square(const uint8_t *corner, int stride)
{
    struct alignas(SIDE < 16 ? SIDE : 16) row {
        std::conditional_t<SIDE == 2, uint16_t, uint32_t> words[(SIDE + 3) / 4];
    };
    uint32_t sum = 0;
#pragma unroll 16
    for (int y = 0; y < SIDE; y++) {
        const row bytes = *reinterpret_cast<const row *>(corner + y * stride);
#pragma unroll
        for (const uint32_t word : bytes.words)
            sum = __dp4a(word, 0x01010101u, sum);
    }
    return sum;
}

/* A thread owns a pixel of each level but the first, borders included, or of those that reach it.
 */
static __global__ void shrink(const __grid_constant__ dn_pyramid_args args)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x - DN_LEVEL_BORDER_PX;
    const int y = blockIdx.y * blockDim.y + threadIdx.y - DN_LEVEL_BORDER_PX;
    const dn_level &base = args.levels[0];
#pragma unroll
    for (int n = 1; n < DN_MAX_LEVELS; n++) {
        const dn_level &level = args.levels[n];
        if (n >= args.count || x >= level.width + DN_LEVEL_BORDER_PX ||
            y >= level.height + DN_LEVEL_BORDER_PX)
            return;
        const uint8_t *corner = base.origin +
                                (dn_clamp(y, 0, level.height - 1) << n) * base.stride +
                                (dn_clamp(x, 0, level.width - 1) << n);
        constexpr int (*sums[])(const uint8_t *, int) = {
            sum_square<2>, sum_square<4>, sum_square<8>, sum_square<16>, sum_square<32>};
        level.origin[y * level.stride + x] = dn_level_mean(sums[n - 1](corner, base.stride), n);
    }
}

void dn_cuda_pyramid(dn_stream *stream, const dn_pyramid_args *args)
{
    const dim3 block(32, 8);
    const int borders = 2 * DN_LEVEL_BORDER_PX;
    const dn_level *levels = args->levels;
    dn_launch(stream, narrow,
              dim3(dn_div_up(levels[0].width + borders, block.x * RUN),
                   dn_div_up(levels[0].height + borders, block.y)),
              block, 0, *args);
    if (args->count > 1)
        dn_launch(stream, shrink,
                  dim3(dn_div_up(levels[1].width + borders, block.x),
                       dn_div_up(levels[1].height + borders, block.y)),
                  block, 0, *args);
}
