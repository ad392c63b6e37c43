/* nlmeans, its guide and fastnlm, straight from their definitions. Each clip is one scene. */
#ifndef DN_TESTS_ORACLE_NLM_H
#define DN_TESTS_ORACLE_NLM_H

#include "kernel/motion.h"
#include "kernel/rig.h"

/* Planes that share their weights. */
struct oracle_planes {
    int first, count;
};

struct nlmeans_recipe {
    int temporal_radius, search_radius, patch_radius;
    double h, self_weight;
    int weight_mode;
};

/* A pixel whose weights all but vanish is either kept or averaged, so rounding may tip it. The
 * result therefore comes twice, with h moved down and up by the share doubt. guide may be deeper
 * than input, if its white is input's shifted up. */
void oracle_nlmeans(const struct clip *input, const struct clip *guide, struct oracle_planes planes,
                    const struct nlmeans_recipe *recipe, double doubt, struct clip out[2]);

/* out may be deeper than input. */
void oracle_bilateral(const struct clip *input, struct oracle_planes planes, double sigma_s,
                      double sigma_r, struct clip *out);

/* Vectors are whole in the plane's own pixels, which are 2^shift luma pixels wide and high. */
void oracle_warp(const struct dn_plane *input, const struct dn_field *field, int overlap, int shift,
                 const struct dn_plane *out);

struct fastnlm_recipe {
    int template_size, search_size, temporal_size;
    bool l1;
    float h[DN_MAX_PLANES];
};

void oracle_fastnlm(const struct clip *input, struct oracle_planes planes,
                    const struct fastnlm_recipe *recipe, struct clip *out);

#endif
