/* Small formulas for gcc and nvcc alike. None branches or calls libm, so CPU loops stay vectorised.
 */
#ifndef DN_KERNEL_COMMON_H
#define DN_KERNEL_COMMON_H

#include <stdint.h>
#include <string.h>

#include "base/frame.h"

#ifdef __CUDACC__
#define DN_INLINE static __host__ __device__ __forceinline__
#define DN_UNROLL _Pragma("unroll")
#else
#define DN_INLINE static inline __attribute__((always_inline))
#define DN_UNROLL _Pragma("GCC unroll 64")
#endif

DN_INLINE int dn_min(int a, int b)
{
    return a < b ? a : b;
}

DN_INLINE int dn_max(int a, int b)
{
    return a > b ? a : b;
}

DN_INLINE int dn_clamp(int value, int low, int high)
{
    return dn_min(dn_max(value, low), high);
}

DN_INLINE int dn_abs(int value)
{
    return value < 0 ? -value : value;
}

DN_INLINE int dn_div_up(int value, int divisor)
{
    return (value + divisor - 1) / divisor;
}

DN_INLINE int dn_align_up(int value, int multiple)
{
    return dn_div_up(value, multiple) * multiple;
}

/* The place of the lowest bit that is set; bits is not 0. */
DN_INLINE int dn_lowest_bit(unsigned bits)
{
#ifdef __CUDA_ARCH__
    return __ffs(bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}

DN_INLINE int32_t dn_float_bits(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

DN_INLINE float dn_bits_float(int32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* At least one of the two must not be negative: such floats order as their bits do. */
DN_INLINE float dn_max_positive(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return dn_bits_float(dn_max(dn_float_bits(a), dn_float_bits(b)));
#endif
}

DN_INLINE float dn_min_positive(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return dn_bits_float(dn_min(dn_float_bits(a), dn_float_bits(b)));
#endif
}

/* 2 to the power -x for x >= 0, within 4e-6 of it; 0 once x passes about 126. */
DN_INLINE float dn_exp2_neg(float x)
{
#ifdef __CUDA_ARCH__
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(-x));
    return result;
#else
    /* Adding 1.5 * 2^23 rounds to a whole number, which is left in the low bits. */
    const float magic = 12582912.0f, limited = dn_min_positive(x, 127.0f);
    const float shifted = (magic + 127.0f) - limited;
    const float f = ((magic + 127.0f) - shifted) - limited;
    const float fraction =
        1.0f + f * (0.69312420f + f * (0.24022349f + f * (0.05590643f + f * 0.00967101f)));
    return fraction * dn_bits_float((int32_t)((uint32_t)dn_float_bits(shifted) << 23));
#endif
}

/* For values from 0 to 2^23 - 1. A GPU converts integers at an eighth of the rate that it adds. */
DN_INLINE float dn_code_to_float(int code)
{
#ifdef __CUDA_ARCH__
    return dn_bits_float(code | 0x4b000000) - 8388608.0f;
#else
    return (float)code;
#endif
}

/* The nearest code from 0 to peak. */
DN_INLINE uint16_t dn_round_code(float value, int peak)
{
    return (uint16_t)dn_clamp((int)(value + 0.5f), 0, peak);
}

DN_INLINE uint16_t *dn_row(const struct dn_plane *plane, int y)
{
    return plane->data + (ptrdiff_t)y * plane->stride_px;
}

DN_INLINE uint16_t dn_sample_clamped(const struct dn_plane *plane, int x, int y)
{
    return dn_row(plane, dn_clamp(y, 0, plane->height - 1))[dn_clamp(x, 0, plane->width - 1)];
}

#endif
