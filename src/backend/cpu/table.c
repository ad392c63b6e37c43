/* One instruction set's table of kernels. */
#include "backend/cpu.h"

#define ENTRY(name) .name = DN_CPU(name),
const struct dn_kernels DN_CPU(kernels) = {DN_KERNELS(ENTRY)};
