/* The noise profile: how strong the noise is at each frequency and brightness. */
#ifndef DN_FILTER_NOISE_H
#define DN_FILTER_NOISE_H

#include "filter/motion.h"
#include "kernel/profile.h"
#include "kernel/sample.h"

enum {
    DN_NOISE_FRAMES = DN_SAMPLE_FRAMES
};

struct dn_noise {
    struct dn_profile plane[DN_MAX_PLANES];
    float variance[DN_MAX_PLANES]; /* of a sample, averaged over the picture, in 8-bit codes */
};

/* 1 to DN_NOISE_FRAMES successive, distinct frames of a scene. */
struct dn_noise_clip {
    const struct dn_frame *frames;
    const struct dn_fade *fades; /* to each frame from the one before; NULL for none */
    int count;
    float rough_sigma; /* starts the motion search */
    float stirred;     /* the share of the picture that motion changes in a frame */
};

struct dn_noise_meter;

struct dn_noise_meter *dn_noise_meter_open(struct dn_arena *arena, const struct dn_format *format);

/* Measures, and waits for the result. False if the motion was too wild to follow, so that the
 * result is only what single frames show. */
bool dn_noise_measure(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                      struct dn_noise *noise);

/* White noise, the same at every brightness and in every plane. */
void dn_noise_set_white(struct dn_noise *noise, float sigma);

/* The sigma to give the motion search. Coded noise misleads it more than its strength would say. */
float dn_noise_for_motion(const struct dn_noise *noise);

/* Moves noise by a share of the way to target. */
void dn_noise_blend(struct dn_noise *noise, const struct dn_noise *target, float share);

/* Multiplies every variance. */
void dn_noise_scale(struct dn_noise *noise, float factor);

#endif
