/* Rows of 8 floats as vectors: two rows side by side with AVX-512, otherwise one. */
#ifndef DN_BACKEND_CPU_LANES_H
#define DN_BACKEND_CPU_LANES_H

#include "kernel/common.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* PICK(a, b, ...) chooses within each row: 0 to 7 are a's lanes, and 8 to 15 are b's. */
#ifdef __AVX512F__
enum {
    ROWS = 2
};
#define PICK_AT(i, row) ((i) % 8 + (i) / 8 * 16 + (row)*8)
#define PICK_ROW(r, i, j, k, l, m, n, o, p)                                                        \
    PICK_AT(i, r), PICK_AT(j, r), PICK_AT(k, r), PICK_AT(l, r), PICK_AT(m, r), PICK_AT(n, r),      \
        PICK_AT(o, r), PICK_AT(p, r)
#define PICK(a, b, ...)                                                                            \
    __builtin_shufflevector(a, b, PICK_ROW(0, __VA_ARGS__), PICK_ROW(1, __VA_ARGS__))
#else
enum {
    ROWS = 1
};
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#endif

typedef float lanes __attribute__((vector_size(32 * ROWS)));
typedef int32_t int_lanes __attribute__((vector_size(32 * ROWS)));
typedef uint32_t sum_row __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint16_t code_row __attribute__((vector_size(16), aligned(2), may_alias));

DN_INLINE lanes spread(float value)
{
    return value - (lanes){0};
}

DN_INLINE lanes magnitude(lanes x)
{
    return (lanes)((int_lanes)x & INT32_MAX);
}

/* Vector extensions have no minimum, and gcc widens and narrows vectors a piece at a time. With
 * intrinsics for those, collab takes about half as long. */
#ifdef __AVX512F__
DN_INLINE lanes clamp_lanes(lanes x, lanes low, lanes high)
{
    return _mm512_min_ps(_mm512_max_ps(x, low), high);
}

DN_INLINE lanes load_codes(const uint16_t *const rows[ROWS], ptrdiff_t offset)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_loadu2_m128i(
        (const __m128i *)(rows[1] + offset), (const __m128i *)(rows[0] + offset))));
}

DN_INLINE int_lanes round_lanes(lanes x)
{
    return (int_lanes)_mm512_cvtps_epi32(x);
}
#elif defined(__AVX2__)
DN_INLINE lanes clamp_lanes(lanes x, lanes low, lanes high)
{
    return _mm256_min_ps(_mm256_max_ps(x, low), high);
}

DN_INLINE lanes load_codes(const uint16_t *const rows[ROWS], ptrdiff_t offset)
{
    return _mm256_cvtepi32_ps(
        _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(rows[0] + offset))));
}

DN_INLINE int_lanes round_lanes(lanes x)
{
    return (int_lanes)_mm256_cvtps_epi32(x);
}
#else
DN_INLINE lanes clamp_lanes(lanes x, lanes low, lanes high)
{
    const int_lanes below = (int_lanes)(x - low) >> 31, above = (int_lanes)(high - x) >> 31;
    return (lanes)(((int_lanes)x & ~(below | above)) | ((int_lanes)low & below) |
                   ((int_lanes)high & above));
}

DN_INLINE lanes load_codes(const uint16_t *const rows[ROWS], ptrdiff_t offset)
{
    return __builtin_convertvector(
        __builtin_convertvector(*(const code_row *)(rows[0] + offset), int_lanes), lanes);
}

DN_INLINE int_lanes round_lanes(lanes x)
{
    const lanes half = (lanes)(((int_lanes)x & INT32_MIN) | (int_lanes)spread(0.5f));
    return __builtin_convertvector(x + half, int_lanes);
}
#endif

DN_INLINE lanes unit_range(lanes x)
{
    return clamp_lanes(x, spread(0), spread(1));
}

DN_INLINE lanes within(lanes x, lanes limit)
{
    return clamp_lanes(x, -limit, limit);
}

DN_INLINE lanes beside(lanes x)
{
    return PICK(x, x, 1, 0, 1, 2, 3, 4, 5, 6) + PICK(x, x, 1, 2, 3, 4, 5, 6, 7, 6);
}

/* distance is 1 or 2, either way. */
DN_INLINE lanes lane_at(lanes x, int distance)
{
    if (distance < 0)
        return distance == -1 ? PICK(x, x, 0, 0, 1, 2, 3, 4, 5, 6)
                              : PICK(x, x, 0, 0, 0, 1, 2, 3, 4, 5);
    return distance == 1 ? PICK(x, x, 1, 2, 3, 4, 5, 6, 7, 7) : PICK(x, x, 2, 3, 4, 5, 6, 7, 7, 7);
}

DN_INLINE lanes across(lanes x)
{
    x += PICK(x, x, 1, 0, 3, 2, 5, 4, 7, 6);
    x += PICK(x, x, 2, 3, 0, 1, 6, 7, 4, 5);
    return x + PICK(x, x, 4, 5, 6, 7, 0, 1, 2, 3);
}

DN_INLINE void transpose(lanes x[8])
{
    lanes a[8], b[8];
    DN_UNROLL
    for (int i = 0; i < 8; i += 2) {
        a[i] = PICK(x[i], x[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        a[i + 1] = PICK(x[i], x[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    DN_UNROLL
    for (int i = 0; i < 4; i++) {
        const int first = i / 2 * 4 + i % 2;
        b[2 * i] = PICK(a[first], a[first + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        b[2 * i + 1] = PICK(a[first], a[first + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    DN_UNROLL
    for (int i = 0; i < 4; i++) {
        x[i] = PICK(b[i], b[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        x[i + 4] = PICK(b[i], b[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

#endif
