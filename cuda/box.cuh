/* Box sums as two banded matrix products on the tensor cores.
 *
 * A warp turns a strip of 16 + 8 * HALO rows, in blocks of 8 columns, into the sums for 16 rows.
 * The first product sums down the columns, and the second along the rows. The radius is only a
 * pattern of ones in the two band matrices, and may be anything up to 4 * HALO.
 *
 * The cores multiply halves. A half whose bits read n, up to 2048, is exactly n / 2^24, so a whole
 * number can be cut into limbs whose column sums stay in that range, with nothing to convert. */
#ifndef DN_CUDA_BOX_CUH
#define DN_CUDA_BOX_CUH

#include <type_traits>

#include "kernel/common.h"

/* A lane's share of a 16 x 8 matrix of halves. */
struct half_tile {
    uint32_t r[2];
};

static __device__ __forceinline__ void multiply_add(half_tile &sum, const half_tile &a, uint32_t b)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
        : "+r"(sum.r[0]), "+r"(sum.r[1])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(b));
}

static __device__ __forceinline__ void multiply_add(float (&sum)[4], const half_tile &a, uint32_t b)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(b));
}

/* Adds the products a[k] * b[k]; two at once, where the GPU can. */
template <int N, typename Sum>
static __device__ __forceinline__ void multiply_add(Sum &sum, const half_tile *a, const uint32_t *b)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (N >= 2 && std::is_same_v<Sum, half_tile>)
        asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, "
            "{%6, %7}, {%0, %1};"
            : "+r"(sum.r[0]), "+r"(sum.r[1])
            : "r"(a[0].r[0]), "r"(a[0].r[1]), "r"(a[1].r[0]), "r"(a[1].r[1]), "r"(b[0]), "r"(b[1]));
    else if constexpr (N >= 2)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
            "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[0].r[0]), "r"(a[0].r[1]), "r"(a[1].r[0]), "r"(a[1].r[1]), "r"(b[0]), "r"(b[1]));
    constexpr int DONE = N >= 2 ? 2 : 1;
#else
    constexpr int DONE = 1;
#endif
    if constexpr (DONE == 1)
        multiply_add(sum, a[0], b[0]);
    if constexpr (N > DONE)
        multiply_add<N - DONE>(sum, a + DONE, b + DONE);
}

/* With 1 limb, numbers are plain halves. A sum is a float, within one part in 1,000.
 * With 2, they are whole and of 19 bits. A sum is a float, scaled by 2^-24; it is exact below 2^19
 * for a side of up to 7, and otherwise within a few units or one part in 1,000.
 * With 3, a sum is an integer, and exact for numbers of 18 bits and a side of up to 31. */
template <int HALO, int LIMBS> struct box_sum {
    static constexpr int PAIRS = 2 + HALO; /* of numbers that a lane feeds in for a block */
    /* Rows from a pair's first number to its second, and on to the next pair. */
    static constexpr int WITHIN_PAIR = LIMBS == 1 ? 4 * PAIRS : 1, PAIR_STEP = LIMBS == 1 ? 1 : 2;
    static constexpr int WINDOW = HALO + 1; /* blocks that a block's sums need */
    using sum_t = std::conditional_t<LIMBS == 3, uint32_t, float>;

    /* The column sums of the latest blocks; block b is at b % WINDOW. */
    struct columns {
        half_tile limb[WINDOW][LIMBS];
    };

    half_tile down[PAIRS];
    uint32_t along[WINDOW][2]; /* with ones, and with 256s for the higher of two limbs */

    static __device__ int lane()
    {
        return threadIdx.x % 32;
    }

    /* The place in a block of what this lane feeds in, and of the four sums that it gets. */
    static __device__ int in_column()
    {
        return lane() / 4;
    }
    static __device__ int in_first_row()
    {
        return lane() % 4 * PAIRS * PAIR_STEP;
    }
    static __device__ int out_column(int i)
    {
        return lane() % 4 + 4 * (i % 2);
    }
    static __device__ int out_row(int i)
    {
        return lane() / 4 * 2 + i / 2;
    }

    /* Two entries of a band: value for each of two inputs that is in the window from out. */
    static __device__ uint32_t band(int first, int second, int out, unsigned side, uint32_t value)
    {
        return (unsigned(first - out) < side) * value | (unsigned(second - out) < side) * value
                                                            << 16;
    }

    __device__ explicit box_sum(int side)
    {
        constexpr uint32_t HALF_1 = 0x3c00, HALF_256 = 0x5c00;
#pragma unroll
        for (int k = 0; k < PAIRS; k++) {
            const int row = in_first_row() + k * PAIR_STEP;
            down[k] = {band(row, row + WITHIN_PAIR, out_row(0), side, HALF_1),
                       band(row, row + WITHIN_PAIR, out_row(2), side, HALF_1)};
        }
        const int in = lane() % 4 * 2, out = lane() / 8 + lane() / 4 % 2 * 4;
#pragma unroll
        for (int k = 0; k < WINDOW; k++) {
            along[k][0] = band(in + 8 * k, in + 8 * k + 1, out, side, HALF_1);
            along[k][1] = band(in + 8 * k, in + 8 * k + 1, out, side, HALF_256);
        }
    }

    /* One limb of each of two whole numbers, which come in the low bits of floats. */
    static __device__ __forceinline__ uint32_t limbs_of(float first, float second, int limb)
    {
        const uint32_t a = __float_as_uint(first), b = __float_as_uint(second);
        const uint32_t low = __byte_perm(a, b, 0x5410), high = __byte_perm(a, b, 0x6521);
        if (LIMBS == 3)
            return limb == 0   ? low & 0x3f003f
                   : limb == 1 ? low >> 6 & 0x3f003f
                               : high >> 4 & 0x7f007f;
        uint32_t low_bytes; /* selector 0xb repeats the sign of a, which makes a zero byte */
        asm("prmt.b32 %0, %1, %2, 0xb4b0;" : "=r"(low_bytes) : "r"(a), "r"(b));
        return limb ? high : low_bytes;
    }

    __device__ __forceinline__ void sum_down(columns &sums, int b,
                                             const uint32_t (&pairs)[LIMBS][PAIRS]) const
    {
#pragma unroll
        for (int l = 0; l < LIMBS; l++) {
            sums.limb[b % WINDOW][l] = {};
            multiply_add<PAIRS>(sums.limb[b % WINDOW][l], down, pairs[l]);
        }
    }

    /* Taking the blocks in their ring's order spares moves between registers. */
    __device__ __forceinline__ void add_along(float (&sum)[4], const columns &sums, int b,
                                              int limb) const
    {
        half_tile blocks[WINDOW];
        uint32_t bands[WINDOW];
#pragma unroll
        for (int k = 0; k < WINDOW; k++) {
            blocks[(b + k) % WINDOW] = sums.limb[(b + k) % WINDOW][limb];
            bands[(b + k) % WINDOW] = along[k][0];
        }
        multiply_add<WINDOW>(sum, blocks, bands);
    }

    /* The sums for block b, once the HALO blocks after it have been summed down. */
    __device__ __forceinline__ void sum_along(const columns &sums, int b, sum_t (&sum)[4]) const
    {
        sum[0] = sum[1] = sum[2] = sum[3] = 0;
        if constexpr (LIMBS == 1) {
            add_along(sum, sums, b, 0);
        } else if constexpr (LIMBS == 2) {
#pragma unroll
            for (int k = 0; k < WINDOW; k++)
                multiply_add<2>(sum, sums.limb[(b + k) % WINDOW], along[k]);
        } else {
#pragma unroll
            for (int l = 0; l < LIMBS; l++) {
                float part[4] = {0.5f, 0.5f, 0.5f, 0.5f}; /* whose last bit is worth 2^-24 */
                add_along(part, sums, b, l);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    sum[i] += (__float_as_uint(part[i]) - __float_as_uint(0.5f)) << 6 * l;
            }
        }
    }
};

#endif
