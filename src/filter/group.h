/* The split of a picture into groups of planes, for the filters that weigh colours together. */
#ifndef DN_FILTER_GROUP_H
#define DN_FILTER_GROUP_H

#include "filter/filter.h"
#include "kernel/group.h"

/* Leaves out a group whose strength is 0. */
struct dn_groups dn_groups_of(const struct dn_filter_setup *setup);

/* The root mean square of a value that each plane has, such as its noise or its strength. */
double dn_group_rms(const struct dn_group *group, const float value[DN_MAX_PLANES]);

#endif
