/* The split of a picture into groups of planes. */
#include "filter/group.h"

#include <math.h>

static void add_group(struct dn_groups *groups, const struct dn_filter_setup *setup, int first,
                      int planes)
{
    const struct dn_group group = {first, planes, dn_plane_width(&setup->format, first),
                                   dn_plane_height(&setup->format, first)};
    if (dn_group_rms(&group, setup->strength) > 0)
        groups->group[groups->count++] = group;
}

struct dn_groups dn_groups_of(const struct dn_filter_setup *setup)
{
    struct dn_groups groups = {0};
    add_group(&groups, setup, 0, setup->format.rgb ? 3 : 1);
    if (setup->format.planes == 3 && !setup->format.rgb)
        add_group(&groups, setup, 1, 2);
    return groups;
}

double dn_group_rms(const struct dn_group *group, const float value[DN_MAX_PLANES])
{
    double sum = 0;
    for (int p = group->first; p < group->first + group->planes; p++)
        sum += (double)value[p] * value[p];
    return sqrt(sum / group->planes);
}
