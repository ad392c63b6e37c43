/* Sets up the search that nlmeans and fastnlm share. */
#ifndef DN_FILTER_NLM_SEARCH_H
#define DN_FILTER_NLM_SEARCH_H

#include "filter/group.h"
#include "kernel/nlm.h"

/* The frames to search, with the one being made in the middle. */
struct dn_nlm_frames {
    const struct dn_frame *guide[DN_NLM_MAX_FRAMES], *value[DN_NLM_MAX_FRAMES];
    int radius;
    int guide_peak;
};

/* The view's pictures as their own guides. The ends of the scene repeat, as far as radius goes. */
struct dn_nlm_frames dn_nlm_frames_of(const struct dn_view *view, int radius, int peak);

/* Completes a search whose radii, metric and peak are set. h is the difference at which
 * weights fall off, in the guide's codes; it decides how finely distances are measured. */
void dn_nlm_aim(struct dn_nlm_search *search, const struct dn_group *group,
                const struct dn_nlm_frames *frames, const struct dn_frame *out, double h);

/* Leaves an aimed search with no candidates, so that the picture passes through. */
void dn_nlm_search_nothing(struct dn_nlm_search *search);

/* Below this many 8-bit codes, there is no noise to take away. */
#define DN_NLM_LEAST_SIGMA 0.02

#endif
