/* The fitted rules by which collab's stages shrink a coefficient. */
#ifndef DN_FILTER_COLLAB_RULES_H
#define DN_FILTER_COLLAB_RULES_H

#include "kernel/collab.h"

enum {
    DN_RULE_FLOATS = sizeof(struct dn_rule) / sizeof(float)
};

/* The floats of a struct dn_rule, for each end of dn_profile.coded. */
struct dn_rule_range {
    float fresh[DN_RULE_FLOATS], coded[DN_RULE_FLOATS];
};

/* One for each stage. */
extern const struct dn_rule_range dn_collab_rules[2];

static inline void dn_rule_between(const struct dn_rule_range *range, float coded,
                                   struct dn_rule *rule)
{
    float floats[DN_RULE_FLOATS];
    for (int i = 0; i < DN_RULE_FLOATS; i++)
        floats[i] = range->fresh[i] + coded * (range->coded[i] - range->fresh[i]);
    memcpy(rule, floats, sizeof *rule);
}

#endif
