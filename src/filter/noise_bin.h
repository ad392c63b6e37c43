/* Noise samples of about the same brightness. */
#ifndef DN_FILTER_NOISE_BIN_H
#define DN_FILTER_NOISE_BIN_H

#include "kernel/sample.h"

/* A variance far below that of rounding, which keeps ratios finite on a clean picture. */
#define DN_TINY 1e-4f

struct dn_ranked {
    float loudness;
    int index;
};

struct dn_samples {
    const struct dn_sample *sample;
    int count, frames;
    int overlap;             /* how many samples cover a pixel, and at least 1 */
    struct dn_ranked *ranks; /* room for count, to work in */
};

struct dn_bin {
    int first, members, kept; /* a run of the ranks, and how many of its quietest count */
    float brightness, texture, sliding, temporal[DN_SAMPLE_FRAMES],
        spectrum[64]; /* means of those */
    float patchiness;
    float measured, discount, least, most, level; /* variances */
};

/* Moves the count quietest to the front. */
void dn_select_quietest(struct dn_ranked *ranks, int size, int count);

float dn_spectrum_mean(const float spectrum[64]);

/* Averages the bin's kept samples that rank just below end, into a bin that has no averages yet. */
void dn_bin_average(const struct dn_samples *samples, struct dn_bin *bin, int end);

/* Sets least and most from the averages. */
void dn_bin_bound(struct dn_bin *bin, int frames);

#endif
