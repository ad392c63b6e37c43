/* Where collab's groups lie, in time and in the picture. */
#ifndef DN_FILTER_COLLAB_GRID_H
#define DN_FILTER_COLLAB_GRID_H

#include "kernel/collab.h"

/* The frames of the groups that start in frame origin. */
struct dn_span {
    int64_t origin, first;
    int count; /* below DN_MEMBERS only if the scene is shorter */
};

/* The span slides inward at the ends of the scene, which runs from first to last. */
static inline struct dn_span dn_span_of(int64_t origin, int64_t first, int64_t last)
{
    const int count = last - first < DN_MEMBERS ? (int)(last - first) + 1 : DN_MEMBERS;
    const int64_t centred = origin - DN_MEMBERS / 2, latest = last + 1 - count;
    const int64_t start = centred < latest ? centred : latest;
    return (struct dn_span){origin, start > first ? start : first, count};
}

/* Any 8 turns in a row lay 8 different grids over each pixel. The planes' shapes are already set.
 */
static inline void dn_set_grid(struct dn_groups_args *args, int step, int64_t turn)
{
    static const int eighths[8][2] = {{0, 0}, {4, 4}, {2, 6}, {6, 2},
                                      {1, 3}, {5, 7}, {3, 5}, {7, 1}};
    args->step = step;
    args->offset_x = eighths[turn % 8][0] * step / 8;
    args->offset_y = eighths[turn % 8][1] * step / 8;
    for (struct dn_group_plane *p = args->planes; p < args->planes + DN_MAX_PLANES; p++) {
        p->columns = dn_grid_lines(p->shape.width, step, args->offset_x);
        p->rows = p->shape.height ? dn_grid_lines(p->shape.height, step, args->offset_y) : 0;
    }
}

#endif
