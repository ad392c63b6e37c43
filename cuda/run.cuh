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

#endif
