/* Eight samples of a plane's row, moved with one access. */
#ifndef DN_CUDA_RUN_CUH
#define DN_CUDA_RUN_CUH

#include "kernel/common.h"

constexpr int RUN = 8;

struct alignas(16) run_of_codes {
    uint16_t code[RUN];
};

/* x is a multiple of RUN. */
static __device__ __forceinline__ run_of_codes &run_at(const dn_plane &plane, int x, int y)
{
    return *reinterpret_cast<run_of_codes *>(dn_row(&plane, y) + x);
}

/* The nearest codes to two values that need no clamp, such as means of codes, as one word. Adding
 * 2^23 leaves a value rounded in the low bits. */
static __device__ __forceinline__ unsigned dn_code_pair(float first, float second)
{
    return __byte_perm(__float_as_uint(first + 0x1p23f), __float_as_uint(second + 0x1p23f), 0x5410);
}

#endif
