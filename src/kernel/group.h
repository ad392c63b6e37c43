/* Planes that share their weights, and the tiles of all such groups numbered in one sequence. */
#ifndef DN_KERNEL_GROUP_H
#define DN_KERNEL_GROUP_H

#include "kernel/common.h"

enum {
    DN_MAX_GROUPS = 2
};

/* Y alone, U with V, or R with G and B. */
struct dn_group {
    int first, planes;
    int width, height;
};

struct dn_groups {
    struct dn_group group[DN_MAX_GROUPS];
    int count;
};

struct dn_group_tile {
    int group;
    int x, y; /* of its first sample */
};

DN_INLINE int dn_group_tiles(const struct dn_group *group, int width, int height)
{
    return dn_div_up(group->width, width) * dn_div_up(group->height, height);
}

DN_INLINE int dn_groups_tiles(const struct dn_groups *groups, int width, int height)
{
    int count = 0;
    for (int g = 0; g < groups->count; g++)
        count += dn_group_tiles(&groups->group[g], width, height);
    return count;
}

/* The last group comes first: its tiles take longest, so the short ones fill the end of a run. */
DN_INLINE struct dn_group_tile dn_groups_tile(const struct dn_groups *groups, int width, int height,
                                              int index)
{
    int g = groups->count - 1;
    const int in_last = dn_group_tiles(&groups->group[g], width, height);
    if (index >= in_last) {
        index -= in_last;
        g = 0;
    }
    const int columns = dn_div_up(groups->group[g].width, width);
    const struct dn_group_tile tile = {g, index % columns * width, index / columns * height};
    return tile;
}

#endif
