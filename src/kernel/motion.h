/* The kernels of the motion search. */
#ifndef DN_KERNEL_MOTION_H
#define DN_KERNEL_MOTION_H

#include "kernel/common.h"

enum {
    DN_MAX_TRACK = 17
};

/* The picture at p is found at p + vector in the other frame, which may lie outside it. */
struct dn_vector {
    int16_t x, y;
};

/* Cell (i, j) covers step x step pixels from (i * step, j * step), and is data[j * columns + i]. */
struct dn_field {
    struct dn_vector *data;
    int columns, rows, step;
};

#endif
