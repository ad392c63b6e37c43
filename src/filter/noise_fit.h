/* From one plane's samples to its noise profile. */
#ifndef DN_FILTER_NOISE_FIT_H
#define DN_FILTER_NOISE_FIT_H

#include "filter/noise_bin.h"
#include "kernel/profile.h"

/* Returns the variance of a pixel, averaged over the picture. Where the samples show no noise, the
 * profile is left as it was and the variance is 0. */
float dn_noise_fit(const struct dn_samples *samples, struct dn_profile *profile);

/* The share of the boldest samples that change along their tracks about as much as they vary within
 * a frame: the tracks have lost them, or the picture is mostly noise. */
float dn_noise_lost_share(const struct dn_samples *samples);

/* The energy of one frame's flattest samples, as a share of what the profile's noise would give. */
float dn_noise_room(const struct dn_samples *samples, const struct dn_profile *profile);

#endif
