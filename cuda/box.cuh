/* Box sums of whole numbers as two banded matrix products on the tensor cores.
 *
 * A warp turns a strip of 16 + 8 * HALO rows, in blocks of 8 columns, into the sums for 16 rows.
 * The first product sums down the columns, and the second along the rows. The radius is only a
 * pattern of ones in the two band matrices, and may be anything up to 4 * HALO.
 *
 * The cores multiply halves. A half whose bits read n, up to 2048, is exactly n / 2^24, so numbers
 * are cut into limbs whose column sums stay in that range, and nothing is ever converted. */
#ifndef DN_CUDA_BOX_CUH
#define DN_CUDA_BOX_CUH

#include <type_traits>

#include "kernel/common.h"

/* Two registers of a 16 x 8 matrix of halves. */
struct half_tile {
    uint32_t r[2];
};

static __device__ __forceinline__ void multiply_add(half_tile &sum, half_tile a, uint32_t b)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
        : "+r"(sum.r[0]), "+r"(sum.r[1])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(b));
}

static __device__ __forceinline__ void multiply_add(float (&sum)[4], half_tile a, uint32_t b)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a.r[0]), "r"(a.r[1]), "r"(b));
}

/* Numbers have 19 bits, and come in the low bits of floats.
 *
 * With 2 limbs a sum is a float, scaled by 2^-24. It is exact below 2^19 for a side of up to 7;
 * otherwise it may be off by a few units, or by one part in 2,000.
 * With 3 limbs a sum is an integer, and exact for numbers of 18 bits and a side of up to 31. */
template <int HALO, int LIMBS> struct box_sum {
    static constexpr int ROWS = 4 + 2 * HALO; /* that a lane feeds in, of one column in a block */
    using sum_t = std::conditional_t<LIMBS == 2, float, uint32_t>;

    struct columns {
        half_tile limb[LIMBS];
    };

    half_tile down[ROWS / 2];
    uint32_t along[HALO + 1], along_high[HALO + 1];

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
        return lane() % 4 * ROWS;
    }
    static __device__ int out_column(int i)
    {
        return lane() % 4 + 4 * (i % 2);
    }
    static __device__ int out_row(int i)
    {
        return lane() / 4 * 2 + i / 2;
    }

    /* Two entries of a band: value where input in, or the next, is in the window from out. */
    static __device__ uint32_t band(int in, int out, unsigned side, uint32_t value)
    {
        return (unsigned(in - out) < side) * value | (unsigned(in + 1 - out) < side) * value << 16;
    }

    __device__ explicit box_sum(int side)
    {
        constexpr uint32_t HALF_1 = 0x3c00, HALF_256 = 0x5c00;
#pragma unroll
        for (int k = 0; k < ROWS / 2; k++)
            down[k] = {band(in_first_row() + 2 * k, out_row(0), side, HALF_1),
                       band(in_first_row() + 2 * k, out_row(2), side, HALF_1)};
        const int in = lane() % 4 * 2, out = lane() / 8 + lane() / 4 % 2 * 4;
#pragma unroll
        for (int k = 0; k <= HALO; k++) {
            along[k] = band(in + 8 * k, out, side, HALF_1);
            along_high[k] = band(in + 8 * k, out, side, HALF_256);
        }
    }

    static __device__ __forceinline__ uint32_t limbs_of(float first, float second, int limb)
    {
        const uint32_t a = __float_as_uint(first), b = __float_as_uint(second);
        const uint32_t low = __byte_perm(a, b, 0x5410), high = __byte_perm(a, b, 0x6521);
        if (LIMBS == 2) /* selector 11 repeats the sign of byte 3, which gives a zero byte */
            return limb ? high : permute(a, b, 0xb4b0);
        return limb == 0 ? low & 0x3f003f : limb == 1 ? low >> 6 & 0x3f003f : high >> 4 & 0x7f007f;
    }

    static __device__ __forceinline__ uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors)
    {
        uint32_t bytes;
        asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(a), "r"(b), "r"(selectors));
        return bytes;
    }

    __device__ __forceinline__ columns sum_down(const float (&number)[ROWS]) const
    {
        columns sums = {};
#pragma unroll
        for (int k = 0; k < ROWS / 2; k++)
#pragma unroll
            for (int l = 0; l < LIMBS; l++)
                multiply_add(sums.limb[l], down[k], limbs_of(number[2 * k], number[2 * k + 1], l));
        return sums;
    }

    /* The sums for block[0], whose windows reach into the HALO blocks after it. */
    __device__ __forceinline__ void sum_along(const columns *block, sum_t (&sum)[4]) const
    {
        if constexpr (LIMBS == 2) {
            sum[0] = sum[1] = sum[2] = sum[3] = 0;
#pragma unroll
            for (int k = 0; k <= HALO; k++) {
                multiply_add(sum, block[k].limb[0], along[k]);
                multiply_add(sum, block[k].limb[1], along_high[k]);
            }
        } else {
#pragma unroll
            for (int l = 0; l < LIMBS; l++) {
                float part[4] = {0.5f, 0.5f, 0.5f, 0.5f}; /* whose last bit is worth 2^-24 */
#pragma unroll
                for (int k = 0; k <= HALO; k++)
                    multiply_add(part, block[k].limb[l], along[k]);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    sum[i] = (l ? sum[i] : 0) +
                             ((__float_as_uint(part[i]) - __float_as_uint(0.5f)) << 6 * l);
            }
        }
    }
};

#endif
