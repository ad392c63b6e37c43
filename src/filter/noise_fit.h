/* From one plane's samples to its noise profile. */
#ifndef DN_FILTER_NOISE_FIT_H
#define DN_FILTER_NOISE_FIT_H

#include "kernel/profile.h"
#include "kernel/sample.h"

struct dn_ranked {
    float loudness;
    int index;
};

struct dn_samples {
    const struct dn_sample *sample;
    int count, frames;
    struct dn_ranked *ranks; /* room for count, to work in */
};

/* Returns the variance of a pixel, averaged over the picture. Where the samples show no noise, the
 * profile is left as it was and the variance is 0. */
float dn_noise_fit(const struct dn_samples *samples, struct dn_profile *profile);

#endif
