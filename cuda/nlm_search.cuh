/* The whole non-local means search in one launch, for any rule that weighs patches.
 *
 * A block of 2 x 2 warps owns a tile, and stages one part of one frame's search area at a time in
 * shared memory. A warp owns 16 rows of BLOCKS * 8 pixels, whose patches and sums stay in its
 * registers throughout. It takes STACK offsets at once, one below the other, which share loads.
 *
 * A Rule gives args_t, value_t, LIMBS, MIRROR, sums<CHANNELS>, distance(), add() and mean(). */
#ifndef DN_CUDA_NLM_SEARCH_CUH
#define DN_CUDA_NLM_SEARCH_CUH

#include "box.cuh"
#include "launch.cuh"
#include "nlm_tile.cuh"

/* The least pitch that puts rows which lie so far apart an odd multiple of banks apart. */
constexpr int pitch_for(int width, int apart, int banks)
{
    while (width * apart % (2 * banks) != banks)
        width++;
    return width;
}

/* SPAN offsets across are staged at once, and RESIDENT blocks should fit a multiprocessor. */
template <typename Rule_, int CHANNELS_, int HALO_, int BLOCKS_, int STACK_, int SPAN_,
          int RESIDENT_>
struct nlm_shape {
    using Rule = Rule_;
    using box_t = box_sum<HALO_, Rule::LIMBS>;
    static constexpr int CHANNELS = CHANNELS_, HALO = HALO_, BLOCKS = BLOCKS_, STACK = STACK_;
    static constexpr int SPAN = SPAN_, RESIDENT = RESIDENT_;
    static constexpr int WIDTH = 16 * BLOCKS, HEIGHT = 32;
    /* Whole runs, of which the first may start before what is needed. */
    static constexpr int VALUE_WIDTH = WIDTH + (SPAN - 1 + 2 * (RUN - 1)) / RUN * RUN;
    static constexpr int GUIDE_WIDTH = VALUE_WIDTH + 8 * HALO;
    /* A word of the guide is a pair of the box sum's in halves, or one of a pair in a float. */
    static constexpr int WORDS = box_t::PAIRS * box_t::PAIR_STEP; /* a lane's, in a block */
    static constexpr int BELOW = Rule::LIMBS == 1 ? box_t::WITHIN_PAIR : 0;
    static constexpr int GUIDE_EXTRA_ROWS = 8 * HALO - BELOW;
    static constexpr int VALUE_PITCH = pitch_for(CHANNELS * VALUE_WIDTH, 2, 4);
    static constexpr int GUIDE_PITCH = pitch_for(CHANNELS * GUIDE_WIDTH, WORDS, 8);
    using guide_t = std::conditional_t<BELOW != 0, half2, float>;
    using guide_tile = nlm_tile<guide_t, CHANNELS, GUIDE_WIDTH, GUIDE_PITCH, Rule::MIRROR, BELOW>;
    using value_tile =
        nlm_tile<typename Rule::value_t, CHANNELS, VALUE_WIDTH, VALUE_PITCH, Rule::MIRROR>;

    static constexpr __host__ __device__ int guide_words(int span_y)
    {
        return ((HEIGHT + span_y - 1 + GUIDE_EXTRA_ROWS) * GUIDE_PITCH + 3) / 4 * 4;
    }
    static constexpr __host__ __device__ size_t bytes(int span_y)
    {
        return 4 * (guide_words(span_y) + (HEIGHT + span_y - 1) * VALUE_PITCH);
    }
};

template <typename Shape> struct nlm_launch {
    typename Shape::Rule::args_t args;
    int span_y; /* offsets down a stage; a multiple of STACK */
};

template <typename Shape> struct nlm_warp {
    using Rule = typename Shape::Rule;
    using box_t = typename Shape::box_t;
    using guide_t = typename Shape::guide_t;
    using value_t = typename Rule::value_t;
    static constexpr int C = Shape::CHANNELS, HALO = Shape::HALO, BLOCKS = Shape::BLOCKS;
    static constexpr int STACK = Shape::STACK, WORDS = Shape::WORDS, LIMBS = Rule::LIMBS;
    static constexpr int GUIDE_PITCH = Shape::GUIDE_PITCH, VALUE_PITCH = Shape::VALUE_PITCH;

    const dn_nlm_search &search;
    const Rule &rule;
    const box_t box;
    const int2 tile, corner; /* the block's place in the picture, and the warp's in the block */
    guide_t patch[BLOCKS + HALO][WORDS][C];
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
        const typename Shape::guide_tile own = {search, search.guide[search.centre], search.scale};
#pragma unroll
        for (int n = 0; n < (BLOCKS + HALO) * WORDS * C; n++) {
            const int c = n % C, r = n / C % WORDS, b = n / C / WORDS;
            patch[b][r][c] = own.read(c, own.column(left + 8 * b), top + r);
        }
    }

    /* The limbs of the distances from a pair of a patch's pixels to the guide's. */
    __device__ __forceinline__ void measure(const guide_t (*own)[C], const guide_t *guide,
                                            uint32_t (&limbs)[LIMBS][box_t::PAIRS], int pair) const
    {
        guide_t other[box_t::PAIR_STEP][C];
#pragma unroll
        for (int n = 0; n < box_t::PAIR_STEP * C; n++)
            other[n / C][n % C] = guide[n / C * GUIDE_PITCH + n % C * Shape::GUIDE_WIDTH];
        if constexpr (LIMBS == 1) {
            const half2 both = rule.distance(own[0], other[0]);
            memcpy(&limbs[0][pair], &both, sizeof both);
        } else {
            const float first = rule.distance(own[0], other[0]);
            const float second = rule.distance(own[1], other[1]);
#pragma unroll
            for (int l = 0; l < LIMBS; l++)
                limbs[l][pair] = box_t::limbs_of(first, second, l);
        }
    }

    __device__ __forceinline__ void compare(typename box_t::columns &columns, int b,
                                            const guide_t *guide) const
    {
        uint32_t limbs[LIMBS][box_t::PAIRS];
#pragma unroll
        for (int k = 0; k < box_t::PAIRS; k++) {
            const int r = k * box_t::PAIR_STEP;
            measure(patch[b] + r, guide + r * GUIDE_PITCH + 8 * b, limbs, k);
        }
        box.sum_down(columns, b, limbs);
    }

    __device__ __forceinline__ void gather(const typename box_t::columns &columns, int b,
                                           const value_t *values, bool counts)
    {
        typename box_t::sum_t distance[4];
        box.sum_along(columns, b, distance);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            value_t value[C];
#pragma unroll
            for (int c = 0; c < C; c++)
                value[c] = values[i / 2 * VALUE_PITCH + c * Shape::VALUE_WIDTH + 8 * b + i % 2 * 4];
            rule.add(sums[b][i], distance[i], value, counts);
        }
    }

    /* Bit j of counted says whether the j-th offset is a candidate. */
    __device__ __forceinline__ void take_stack(const guide_t *guide, const value_t *values,
                                               unsigned counted)
    {
        typename box_t::columns columns[STACK];
#pragma unroll
        for (int b = 0; b < BLOCKS + HALO; b++)
#pragma unroll
            for (int j = 0; j < STACK; j++) {
                compare(columns[j], b, guide + j * GUIDE_PITCH);
                if (b >= HALO)
                    gather(columns[j], b - HALO, values + j * VALUE_PITCH, counted >> j & 1);
            }
    }

    /* Takes count offsets from first on, in frame k. */
    __device__ __forceinline__ void take_stage(guide_t *guide_memory, value_t *value_memory, int k,
                                               int2 first, int2 count)
    {
        const int radius = search.patch_radius, rows = dn_align_up(count.y, STACK);
        const int2 at = {tile.x + first.x, tile.y + first.y};
        const int2 size = {Shape::WIDTH + count.x - 1, Shape::HEIGHT + rows - 1};
        const typename Shape::guide_tile guide_tile = {search, search.guide[k], search.scale};
        const typename Shape::value_tile value_tile = {search, search.value[k], 1};
        __syncthreads();
        const guide_t *guide =
            guide_tile.stage(guide_memory, {at.x - radius, at.y - radius},
                             {size.x + 8 * HALO, size.y + Shape::GUIDE_EXTRA_ROWS});
        const value_t *values = value_tile.stage(value_memory, at, size);
        __syncthreads();
        guide += (corner.y + box_t::in_first_row()) * GUIDE_PITCH + corner.x + box_t::in_column();
        values += (corner.y + box_t::out_row(0)) * VALUE_PITCH + corner.x + box_t::out_column(0);
#pragma unroll 1
        for (int y = 0; y < count.y; y += STACK) {
            const unsigned inside = (1u << min(count.y - y, STACK)) - 1, own_row = -first.y - y;
            const unsigned own = k == search.centre && own_row < STACK ? 1u << own_row : 0;
#pragma unroll 1
            for (int x = 0; x < count.x; x++)
                take_stack(guide + y * GUIDE_PITCH + x, values + y * VALUE_PITCH + x,
                           first.x + x ? inside : inside & ~own);
        }
    }

    /* All loads come first, so that they wait together. */
    __device__ __forceinline__ void store(int c) const
    {
        int at[4 * BLOCKS], own[4 * BLOCKS];
#pragma unroll
        for (int n = 0; n < 4 * BLOCKS; n++) {
            const int x = tile.x + corner.x + n / 4 * 8 + box_t::out_column(n % 4);
            const int y = tile.y + corner.y + box_t::out_row(n % 4);
            at[n] = x < search.width && y < search.height ? y * search.stride_px + x : -1;
            own[n] = __ldg(search.value[search.centre][c] + max(at[n], 0));
        }
#pragma unroll
        for (int n = 0; n < 4 * BLOCKS; n++) {
            const uint16_t mean = rule.mean(sums[n / 4][n % 4], c, own[n]);
            if (at[n] >= 0)
                search.out[c][at[n]] = mean;
        }
    }
};

template <typename Shape>
static __global__ void __launch_bounds__(NLM_THREADS, Shape::RESIDENT)
    nlm_search(const __grid_constant__ nlm_launch<Shape> launch)
{
    using Rule = typename Shape::Rule;
    extern __shared__ __align__(16) float shared[];
    const dn_nlm_search &search = launch.args.search;
    const int radius = search.search_radius, span_y = launch.span_y;
    auto *guide = reinterpret_cast<typename Shape::guide_t *>(shared);
    auto *values = reinterpret_cast<typename Rule::value_t *>(shared + Shape::guide_words(span_y));
    const Rule rule(launch.args, shared + Shape::bytes(span_y) / 4);
    nlm_warp<Shape> warp(search, rule);
    warp.load_patches();
#pragma unroll 1
    for (int k = 0; k < search.frames; k++)
#pragma unroll 1
        for (int y = -radius; y <= radius; y += span_y)
#pragma unroll 1
            for (int x = -radius; x <= radius; x += Shape::SPAN)
                warp.take_stage(guide, values, k, {x, y},
                                {min(radius + 1 - x, Shape::SPAN), min(radius + 1 - y, span_y)});
#pragma unroll
    for (int c = 0; c < Shape::CHANNELS; c++)
        if (search.out[c])
            warp.store(c);
}

/* Hands rule_bytes of shared memory to the rule. False if the GPU has too little. */
template <typename Shape>
static bool launch_search(dn_stream *stream, const typename Shape::Rule::args_t &args,
                          size_t rule_bytes = 0)
{
    int limit = 0;
    cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, stream->device.index);
    if (Shape::bytes(Shape::STACK) + rule_bytes > size_t(limit))
        return false;
    const dn_nlm_search &search = args.search;
    const size_t share = limit / Shape::RESIDENT - 1024; /* which the system takes of each block */
    int span_y = dn_align_up(2 * search.search_radius + 1, Shape::STACK);
    while (span_y > Shape::STACK && Shape::bytes(span_y) + rule_bytes > share)
        span_y -= Shape::STACK;
    dn_launch(stream, nlm_search<Shape>,
              dim3(dn_div_up(search.width, Shape::WIDTH), dn_div_up(search.height, Shape::HEIGHT)),
              NLM_THREADS, Shape::bytes(span_y) + rule_bytes, nlm_launch<Shape>{args, span_y});
    return true;
}

/* For every setting and GPU. A warp takes as many pixels as its registers hold the patches of. */
template <typename Rule, int CHANNELS, int HALO>
static void launch_general(dn_stream *stream, const typename Rule::args_t &args)
{
    constexpr int BLOCKS = CHANNELS == 1 ? 4 : CHANNELS * HALO > 8 ? 1 : 2;
    using shape = nlm_shape<Rule, CHANNELS, HALO, BLOCKS, 1, 9, 2>;
    static_assert(shape::bytes(1) <= 64 << 10, "every supported GPU has this much shared memory");
    launch_search<shape>(stream, args);
}

template <typename Rule>
static void launch_general(dn_stream *stream, const typename Rule::args_t &args)
{
    static constexpr void (*launch[3][3])(dn_stream *, const typename Rule::args_t &) = {
        {launch_general<Rule, 1, 1>, launch_general<Rule, 1, 2>, launch_general<Rule, 1, 4>},
        {launch_general<Rule, 2, 1>, launch_general<Rule, 2, 2>, launch_general<Rule, 2, 4>},
        {launch_general<Rule, 3, 1>, launch_general<Rule, 3, 2>, launch_general<Rule, 3, 4>}};
    const int radius = args.search.patch_radius;
    launch[args.search.channels - 1][(radius > 4) + (radius > 8)](stream, args);
}

#endif
