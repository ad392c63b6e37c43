/* knn and 3dnr straight from their definitions. Both compare against a threshold, where rounding
 * may fairly tip a near tie either way: bias multiplies the threshold, to show both outcomes. */
#ifndef DN_TESTS_ORACLE_QUICK_H
#define DN_TESTS_ORACLE_QUICK_H

#include "kernel/rig.h"

struct knn_recipe {
    int radius;
    double noise, chroma_noise, lerp;
    bool diagnostic; /* every sample is then 1 where its own planes are smooth, and 0 elsewhere */
};

struct clip oracle_knn(const struct clip *input, const struct knn_recipe *recipe, double bias);

struct nr3d_recipe {
    double gain, threshold, chroma_threshold;
    int references; /* 0 for iir */
};

/* The clip is one scene. */
struct clip oracle_3dnr(const struct clip *input, const struct nr3d_recipe *recipe, double bias);

#endif
