/* The noise profile: how strong the noise is at each frequency and brightness. */
#ifndef DN_FILTER_NOISE_H
#define DN_FILTER_NOISE_H

#include "backend/arena.h"
#include "kernel/profile.h"
#include "kernel/sample.h"

enum {
    DN_NOISE_FRAMES = DN_SAMPLE_FRAMES
};

struct dn_noise {
    struct dn_profile plane[DN_MAX_PLANES];
    float variance[DN_MAX_PLANES]; /* of a sample, averaged over the picture, in 8-bit codes */
};

struct dn_noise_meter;

struct dn_noise_meter *dn_noise_meter_open(struct dn_arena *arena, const struct dn_format *format);

/* Measures on 1 to DN_NOISE_FRAMES successive, distinct frames of a scene, and waits for the
 * result. rough_sigma starts the motion search. */
void dn_noise_measure(struct dn_noise_meter *meter, const struct dn_frame *frames, int count,
                      float rough_sigma, struct dn_noise *noise);

/* White noise, the same at every brightness and in every plane. */
void dn_noise_set_white(struct dn_noise *noise, float sigma);

/* The sigma to give the motion search. Coded noise misleads it more than its strength would say. */
float dn_noise_for_motion(const struct dn_noise *noise);

/* Moves noise by a share of the way to target. */
void dn_noise_blend(struct dn_noise *noise, const struct dn_noise *target, float share);

#endif
