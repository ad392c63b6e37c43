/* Copies what a block of the non-local means search needs of one frame into shared memory. */
#ifndef DN_CUDA_NLM_TILE_CUH
#define DN_CUDA_NLM_TILE_CUH

#include <cuda_fp16.h>
#include <type_traits>

#include "kernel/nlm.h"
#include "run.cuh"

constexpr int NLM_THREADS = 128;
/* In halves, black to white spans this much around 0: 12 bits are exact, and column sums fit. */
constexpr float NLM_HALF_RANGE = 32;

/* A rectangle of each channel, the channels side by side. A word T is a code, a scaled code as a
 * float, or two as halves: its own, and the one BELOW rows further down. */
template <typename T, int CHANNELS, int WIDTH, int PITCH, bool MIRROR, int BELOW = 0>
struct nlm_tile {
    static constexpr int DEPTH = BELOW ? 2 : 1;
    static constexpr int LANES = 16; /* for a row; each copies one run */
    static constexpr int ROWS_AT_ONCE = NLM_THREADS / LANES;
    static constexpr int BATCH = BELOW ? (CHANNELS == 1 ? 4 : 2) : 6 / CHANNELS;
    static_assert(WIDTH <= LANES * RUN);

    struct alignas(PITCH % 2 ? 4 : PITCH % 4 ? 8 : 16) run_t {
        T word[RUN];
    };

    const dn_nlm_search &search;
    const uint16_t *const *planes;
    float scale;

    __device__ __forceinline__ int column(int x) const
    {
        return dn_nlm_border(x, search.width, MIRROR);
    }

    __device__ __forceinline__ int row(int y) const
    {
        return dn_nlm_border(y, search.height, MIRROR) * search.stride_px;
    }

    /* Of the codes in the lower or the upper halves of pairs. */
    __device__ __forceinline__ T convert(const uint32_t (&pairs)[DEPTH], bool upper) const
    {
        float real[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            real[d] = fmaf(__uint_as_float(__byte_perm(pairs[d], __float_as_uint(DN_NLM_WHOLE),
                                                       upper ? 0x7632 : 0x7610)),
                           scale, -DN_NLM_WHOLE * scale - (BELOW ? NLM_HALF_RANGE / 2 : 0));
        if constexpr (BELOW)
            return __floats2half2_rn(real[0], real[1]);
        else if constexpr (std::is_same_v<T, float>)
            return real[0];
        else
            return upper ? pairs[0] >> 16 : pairs[0] & 0xffff;
    }

    /* One word; x is a column(). */
    __device__ __forceinline__ T read(int c, int x, int y) const
    {
        uint32_t codes[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            codes[d] = __ldg(planes[c] + (row(y + d * BELOW) + x));
        return convert(codes, false);
    }

    /* Copies this thread's run from each of BATCH rows. All loads come first, to wait together. */
    __device__ __forceinline__ void stage_runs(T *to, int2 at, int rows) const
    {
        uint4 loaded[BATCH * CHANNELS][DEPTH];
#pragma unroll
        for (int n = 0; n < BATCH * CHANNELS; n++)
#pragma unroll
            for (int d = 0; d < DEPTH; d++) {
                const int y = at.y + min(n / CHANNELS * ROWS_AT_ONCE, rows - 1) + d * BELOW;
                loaded[n][d] =
                    __ldg(reinterpret_cast<const uint4 *>(planes[n % CHANNELS] + (row(y) + at.x)));
            }
#pragma unroll
        for (int n = 0; n < BATCH * CHANNELS; n++) {
            run_t run;
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                uint32_t pairs[DEPTH];
#pragma unroll
                for (int d = 0; d < DEPTH; d++)
                    pairs[d] = (&loaded[n][d].x)[i / 2];
                run.word[i] = convert(pairs, i % 2);
            }
            const int y = n / CHANNELS * ROWS_AT_ONCE;
            if (y < rows)
                *reinterpret_cast<run_t *>(to + y * PITCH + n % CHANNELS * WIDTH) = run;
        }
    }

    /* The columns from begin to end, which lie in runs that are not wholly inside the picture. */
    __device__ __forceinline__ void stage_edge(T *tile, int2 at, int2 size, int begin,
                                               int end) const
    {
#pragma unroll 1
        for (int x = max(begin, at.x) + threadIdx.x % RUN; x < min(end, at.x + size.x); x += RUN)
#pragma unroll 1
            for (int y = threadIdx.x / RUN; y < size.y; y += NLM_THREADS / RUN)
#pragma unroll
                for (int c = 0; c < CHANNELS; c++)
                    tile[y * PITCH + c * WIDTH + x - (at.x & -RUN)] = read(c, column(x), at.y + y);
    }

    /* size counts words. Returns where at has landed. */
    __device__ __forceinline__ const T *stage(T *tile, int2 at, int2 size) const
    {
        const int place = threadIdx.x % LANES * RUN, x = (at.x & -RUN) + place;
        if (x < at.x + size.x && x >= 0 && x + RUN <= search.width) {
#pragma unroll 1
            for (int y = threadIdx.x / LANES; y < size.y; y += BATCH * ROWS_AT_ONCE)
                stage_runs(tile + y * PITCH + place, {x, at.y + y}, size.y - y);
        }
        if (at.x < 0 || at.x + size.x > (search.width & -RUN)) {
            stage_edge(tile, at, size, at.x, 0);
            stage_edge(tile, at, size, search.width & -RUN, at.x + size.x);
        }
        return tile + (at.x & (RUN - 1));
    }
};

#endif
