/* The whole non-local means search in one launch, for any rule that weighs patches.
 *
 * A block of 2 x 2 warps owns a tile, and stages one part of one frame's search area at a time in
 * shared memory. A warp owns 16 rows of BLOCKS * 8 pixels, whose patches and sums stay in its
 * registers throughout. It takes RUN offsets at once, one below the other, which share their loads.
 *
 * A Rule gives args_t, value_t, LIMBS, sums<CHANNELS>, metric(), overflows(), add() and mean(). */
#ifndef DN_CUDA_NLM_SEARCH_CUH
#define DN_CUDA_NLM_SEARCH_CUH

#include "box.cuh"
#include "kernel/nlm.h"
#include "launch.cuh"

constexpr int NLM_WARPS = 4;
constexpr size_t NLM_MAX_SHARED_BYTES = 64 << 10; /* what every supported GPU has */

/* The least pitch at which rows that lie apart fall banks_apart (times an odd number) banks apart.
 */
constexpr int pitch_for(int width, int apart, int banks_apart)
{
    while (width * apart % (2 * banks_apart) != banks_apart)
        width++;
    return width;
}

template <int CHANNELS_, int HALO_, int BLOCKS_, int RUN_, int RESIDENT_ = 1> struct nlm_shape {
    static constexpr int CHANNELS = CHANNELS_, HALO = HALO_, BLOCKS = BLOCKS_, RUN = RUN_;
    static constexpr int RESIDENT = RESIDENT_; /* blocks on a multiprocessor */
    static constexpr int WIDTH = 16 * BLOCKS, HEIGHT = 32;
    static constexpr int SPAN = HALO == 1 && CHANNELS < 3 ? 21 : 7; /* offsets across a stage */
    static constexpr int VALUE_WIDTH = WIDTH + SPAN - 1, GUIDE_WIDTH = VALUE_WIDTH + 8 * HALO;
    static constexpr int VALUE_PITCH = pitch_for(CHANNELS * VALUE_WIDTH, 2, 4);
    static constexpr int GUIDE_PITCH = pitch_for(CHANNELS * GUIDE_WIDTH, 4 + 2 * HALO, 8);

    static constexpr __host__ __device__ int guide_words(int span_y)
    {
        return (HEIGHT + span_y - 1 + 8 * HALO) * GUIDE_PITCH;
    }
    static constexpr __host__ __device__ size_t bytes(int span_y)
    {
        return 4 * (guide_words(span_y) + (HEIGHT + span_y - 1) * VALUE_PITCH);
    }
};

template <typename Args> struct nlm_launch {
    Args args;
    int span_y; /* offsets down a stage; a multiple of RUN */
};

/* Copies a rectangle of each channel into shared memory, the channels side by side. */
template <int CHANNELS, int WIDTH, int PITCH, typename T>
static __device__ __forceinline__ void stage(T *tile, const dn_nlm_search &search,
                                             const uint16_t *const *planes, int2 at, int2 size,
                                             float scale)
{
    constexpr int PASSES = (WIDTH + 31) / 32;
    const int lane = threadIdx.x % 32;
    int x[PASSES];
#pragma unroll
    for (int i = 0; i < PASSES; i++)
        x[i] = dn_nlm_border(at.x + min(lane + 32 * i, size.x - 1), search.width, search.mirror);
#pragma unroll(4 / CHANNELS)
    for (int y = threadIdx.x / 32; y < size.y; y += NLM_WARPS) {
        const int row = dn_nlm_border(at.y + y, search.height, search.mirror) * search.stride_px;
#pragma unroll
        for (int c = 0; c < CHANNELS; c++)
#pragma unroll
            for (int i = 0; i < PASSES; i++) {
                const int code = __ldg(planes[c] + row + x[i]);
                if (lane + 32 * i < WIDTH)
                    tile[y * PITCH + c * WIDTH + lane + 32 * i] =
                        std::is_same_v<T, float> ? T(dn_code_to_float(code) * scale) : T(code);
            }
    }
}

template <typename Rule, typename Shape> struct nlm_warp {
    static constexpr int C = Shape::CHANNELS, HALO = Shape::HALO, BLOCKS = Shape::BLOCKS;
    static constexpr int RUN = Shape::RUN;
    using box_t = box_sum<HALO, Rule::LIMBS>;
    using value_t = typename Rule::value_t;
    static constexpr int ROWS = box_t::ROWS;

    const dn_nlm_search &search;
    const Rule &rule;
    const box_t box;
    const int2 tile, corner; /* the block's place in the picture, and the warp's in the block */
    float patch[BLOCKS + HALO][ROWS][C];
    typename Rule::template sums<C> sums[BLOCKS][4] = {};

    __device__ nlm_warp(const dn_nlm_search &search_, const Rule &rule_)
        : search(search_), rule(rule_), box(2 * search.patch_radius + 1),
          tile(make_int2(blockIdx.x * Shape::WIDTH, blockIdx.y * Shape::HEIGHT)),
          corner(make_int2(threadIdx.x / 32 % 2 * 8 * BLOCKS, threadIdx.x / 64 * 16))
    {
    }

    __device__ __forceinline__ void load_patches()
    {
        const int left = tile.x + corner.x + box_t::in_column() - search.patch_radius;
        const int top = tile.y + corner.y + box_t::in_first_row() - search.patch_radius;
        int x[BLOCKS + HALO];
#pragma unroll
        for (int b = 0; b < BLOCKS + HALO; b++)
            x[b] = dn_nlm_border(left + 8 * b, search.width, search.mirror);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const int row = dn_nlm_border(top + r, search.height, search.mirror) * search.stride_px;
#pragma unroll
            for (int b = 0; b < BLOCKS + HALO; b++)
#pragma unroll
                for (int c = 0; c < C; c++)
                    patch[b][r][c] =
                        search.scale *
                        dn_code_to_float(__ldg(search.guide[search.centre][c] + row + x[b]));
        }
    }

    /* The column sums of block b of the patches, against the guide's rows from its first. */
    __device__ __forceinline__ typename box_t::columns compare(int b, const float *guide) const
    {
        float distance[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            float other[C];
#pragma unroll
            for (int c = 0; c < C; c++)
                other[c] = guide[r * Shape::GUIDE_PITCH + c * Shape::GUIDE_WIDTH + 8 * b];
            distance[r] = dn_nlm_distance(rule.metric(C), C, patch[b][r], other, search.redness);
            if (rule.overflows())
                distance[r] = dn_nlm_limit(distance[r]);
        }
        return box.sum_down(distance);
    }

    __device__ __forceinline__ void gather(int b, const typename box_t::columns *columns,
                                           const value_t *values, bool counts)
    {
        typename box_t::sum_t distance[4];
        box.sum_along(columns, distance);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            value_t value[C];
#pragma unroll
            for (int c = 0; c < C; c++)
                value[c] =
                    values[i / 2 * Shape::VALUE_PITCH + c * Shape::VALUE_WIDTH + 8 * b + i % 2 * 4];
            rule.add(sums[b][i], distance[i], value, counts);
        }
    }

    /* Takes RUN offsets; bit j of counted says whether the j-th is a candidate. */
    __device__ __forceinline__ void take_run(const float *guide, const value_t *values,
                                             unsigned counted)
    {
        typename box_t::columns columns[RUN][BLOCKS + HALO];
#pragma unroll
        for (int b = 0; b < BLOCKS + HALO; b++)
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                columns[j][b] = compare(b, guide + j * Shape::GUIDE_PITCH);
                if (b >= HALO)
                    gather(b - HALO, &columns[j][b - HALO], values + j * Shape::VALUE_PITCH,
                           counted >> j & 1);
            }
    }

    /* Takes count offsets from first on, in frame k. */
    __device__ __forceinline__ void take_stage(float *guide, value_t *values, int k, int2 first,
                                               int2 count)
    {
        const int2 at = {tile.x + first.x, tile.y + first.y};
        const int2 size = {Shape::WIDTH + count.x - 1,
                           Shape::HEIGHT + dn_align_up(count.y, RUN) - 1};
        __syncthreads();
        stage<C, Shape::GUIDE_WIDTH, Shape::GUIDE_PITCH>(
            guide, search, search.guide[k],
            {at.x - search.patch_radius, at.y - search.patch_radius},
            {size.x + 8 * HALO, size.y + 8 * HALO}, search.scale);
        stage<C, Shape::VALUE_WIDTH, Shape::VALUE_PITCH>(values, search, search.value[k], at, size,
                                                         1);
        __syncthreads();
        guide +=
            (corner.y + box_t::in_first_row()) * Shape::GUIDE_PITCH + corner.x + box_t::in_column();
        values +=
            (corner.y + box_t::out_row(0)) * Shape::VALUE_PITCH + corner.x + box_t::out_column(0);
#pragma unroll 1
        for (int y = 0; y < count.y; y += RUN) {
            const unsigned inside = (1u << min(count.y - y, RUN)) - 1, own_row = -first.y - y;
            const unsigned own = k == search.centre && own_row < RUN ? 1u << own_row : 0;
#pragma unroll 1
            for (int x = 0; x < count.x; x++)
                take_run(guide + y * Shape::GUIDE_PITCH + x, values + y * Shape::VALUE_PITCH + x,
                         first.x + x ? inside : inside & ~own);
        }
    }

    __device__ __forceinline__ void store() const
    {
#pragma unroll
        for (int b = 0; b < BLOCKS; b++)
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int x = tile.x + corner.x + 8 * b + box_t::out_column(i);
                const int y = tile.y + corner.y + box_t::out_row(i), at = y * search.stride_px + x;
#pragma unroll
                for (int c = 0; c < C; c++)
                    if (x < search.width && y < search.height && search.out[c])
                        search.out[c][at] =
                            rule.mean(sums[b][i], c, __ldg(search.value[search.centre][c] + at));
            }
    }
};

template <typename Rule, typename Shape>
static __global__ void __launch_bounds__(32 * NLM_WARPS, Shape::RESIDENT)
    nlm_search(const __grid_constant__ nlm_launch<typename Rule::args_t> launch)
{
    extern __shared__ float shared[];
    const dn_nlm_search &search = launch.args.search;
    const int radius = search.search_radius, span_y = launch.span_y;
    auto *values = reinterpret_cast<typename Rule::value_t *>(shared + Shape::guide_words(span_y));
    const Rule rule(launch.args, shared + Shape::bytes(span_y) / 4);
    nlm_warp<Rule, Shape> warp(search, rule);
    warp.load_patches();
#pragma unroll 1
    for (int k = 0; k < search.frames; k++)
#pragma unroll 1
        for (int y = -radius; y <= radius; y += span_y)
#pragma unroll 1
            for (int x = -radius; x <= radius; x += Shape::SPAN)
                warp.take_stage(shared, values, k, {x, y},
                                {min(radius + 1 - x, Shape::SPAN), min(radius + 1 - y, span_y)});
    warp.store();
}

/* rule_bytes of shared memory are handed to the rule. */
template <typename Rule, typename Shape>
static void launch_search(dn_stream *stream, const typename Rule::args_t &args,
                          size_t rule_bytes = 0)
{
    static_assert(Shape::bytes(Shape::RUN) <= NLM_MAX_SHARED_BYTES);
    const dn_nlm_search &search = args.search;
    int span_y = dn_align_up(2 * search.search_radius + 1, Shape::RUN);
    while (span_y > Shape::RUN && Shape::bytes(span_y) + rule_bytes > NLM_MAX_SHARED_BYTES)
        span_y -= Shape::RUN;
    dn_launch(stream, nlm_search<Rule, Shape>,
              dim3(dn_div_up(search.width, Shape::WIDTH), dn_div_up(search.height, Shape::HEIGHT)),
              32 * NLM_WARPS, Shape::bytes(span_y) + rule_bytes,
              nlm_launch<typename Rule::args_t>{args, span_y});
}

/* For every setting: a warp takes as many pixels as its registers hold the patches of. */
template <typename Rule, int CHANNELS>
static void launch_any_patch(dn_stream *stream, const typename Rule::args_t &args)
{
    if (args.search.patch_radius <= 4)
        launch_search<Rule, nlm_shape<CHANNELS, 1, CHANNELS == 1 ? 4 : 2, 1>>(stream, args);
    else if (args.search.patch_radius <= 8)
        launch_search<Rule, nlm_shape<CHANNELS, 2, CHANNELS == 1 ? 4 : 2, 1>>(stream, args);
    else
        launch_search<Rule, nlm_shape<CHANNELS, 4, 4 / CHANNELS, 1>>(stream, args);
}

template <typename Rule>
static void launch_any(dn_stream *stream, const typename Rule::args_t &args)
{
    if (args.search.channels == 1)
        launch_any_patch<Rule, 1>(stream, args);
    else if (args.search.channels == 2)
        launch_any_patch<Rule, 2>(stream, args);
    else
        launch_any_patch<Rule, 3>(stream, args);
}

#endif
