/* What every kernel file needs: the entry points' declarations, and a checked launch. */
#ifndef DN_CUDA_LAUNCH_CUH
#define DN_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

extern "C" {
#include "backend/backend.h"
}

#define DN_CUDA_DECLARE(name) void dn_cuda_##name(dn_stream *stream, const dn_##name##_args *args);
DN_KERNELS(DN_CUDA_DECLARE)

constexpr unsigned ALL_LANES = 0xffffffff;

/* Keeps a failure as the stream's error, unless it has one. True on success. */
bool dn_cuda_check(dn_stream *stream, cudaError_t result, const char *doing);

/* Makes the stream's GPU the calling thread's, and returns the stream. */
cudaStream_t dn_cuda_enter(dn_stream *stream);

template <typename Args>
void dn_launch(dn_stream *stream, void (*kernel)(Args), dim3 grid, dim3 block, size_t shared_bytes,
               const Args &args)
{
    const cudaStream_t queue = dn_cuda_enter(stream);
    /* Always to the device's own limit: streams that share a kernel would undo each other's. */
    if (shared_bytes > 48 << 10) {
        int limit = 0;
        cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                               stream->device.index);
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
    }
    void *arguments[] = {const_cast<Args *>(&args)};
    dn_cuda_check(stream, cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, queue),
                  "launching a kernel");
}

#endif
