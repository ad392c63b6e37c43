/* The frames that nlmeans searches: with a guide to compare, and with motion undone. */
#ifndef DN_FILTER_NLMEANS_GUIDE_H
#define DN_FILTER_NLMEANS_GUIDE_H

#include "filter/motion.h"
#include "filter/nlm_search.h"

struct dn_guide_setup {
    const struct dn_filter_setup *filter;
    struct dn_groups groups;
    int radius; /* in frames */
    bool bilateral;
    double sigma_s, sigma_r; /* in pixels, and with white at 1; sigma_r NaN follows the noise */
    bool motion;
    int block, overlap, motion_radius, levels;
};

/* Rings are indexed by a frame's number, and the rest by its place in the window. */
struct dn_guide {
    struct dn_guide_setup setup;
    int peak;
    int64_t next; /* the first frame that has not been seen */
    struct dn_frame smoothed_ring[DN_NLM_MAX_FRAMES];
    struct dn_motion *motion;
    struct dn_field fields[DN_NLM_MAX_FRAMES];
    struct dn_frame warped_values[DN_NLM_MAX_FRAMES], warped_guides[DN_NLM_MAX_FRAMES];
};

/* A failure is kept as the stream's error. */
void dn_guide_open(struct dn_guide *guide, const struct dn_guide_setup *setup);

/* Enqueues whatever the view's frames still need. */
struct dn_nlm_frames dn_guide_prepare(struct dn_guide *guide, const struct dn_view *view);

#endif
