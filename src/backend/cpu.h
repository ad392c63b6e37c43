/* What the CPU's kernels need from their back end. */
#ifndef DN_BACKEND_CPU_H
#define DN_BACKEND_CPU_H

#include "backend/backend.h"

enum {
    DN_CPU_SCRATCH_BYTES = 4 << 20
};

extern const struct dn_backend dn_backend_cpu;

/* scratch is DN_CPU_SCRATCH_BYTES of the calling thread's own, aligned to 64 bytes. */
typedef void dn_cpu_task_fn(const void *args, int task, void *scratch);

/* Runs tasks 0 to count - 1 on the stream's threads, with denormals flushed to zero. */
void dn_cpu_run(struct dn_stream *stream, int count, dn_cpu_task_fn *run, const void *args);

/* The files in cpu/ are built once for each instruction set, which DN_ISA names. DN_CPU(name) keeps
 * the builds of a function apart. */
#ifdef DN_ISA
#define DN_CPU_JOIN(isa, name) dn_cpu_##isa##_##name
#define DN_CPU_EXPAND(isa, name) DN_CPU_JOIN(isa, name)
#define DN_CPU(name) DN_CPU_EXPAND(DN_ISA, name)
#define DN_CPU_DECLARE(name)                                                                       \
    void DN_CPU(name)(struct dn_stream * stream, const struct dn_##name##_args *args);
DN_KERNELS(DN_CPU_DECLARE)
#endif

#endif
