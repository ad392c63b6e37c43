/* From one plane's samples to its noise profile. */
#ifndef DN_FILTER_NOISE_FIT_H
#define DN_FILTER_NOISE_FIT_H

#include "filter/noise_bin.h"
#include "kernel/profile.h"

/* Returns the variance of a pixel, averaged over the picture. Where the samples show no noise, the
 * profile is left as it was and the variance is 0. */
float dn_noise_fit(const struct dn_samples *samples, struct dn_profile *profile);

#endif
