/* What becomes of each stream of an input, decided before any work. */
#ifndef DN_MEDIA_PLAN_H
#define DN_MEDIA_PLAN_H

#include "media/encoder.h"

enum dn_fate {
    DN_DROPPED,
    DN_DENOISED,
    DN_COPIED,
    DN_REBUILT, /* a timecode or chapter track, which the muxer writes anew */
};

struct dn_plan_setup {
    const struct dn_input *input;
    const struct dn_container *container;
    const struct dn_encode *encode;
    bool to_pipe; /* nothing but the picture is expected */
    bool to_sequence;
    int threads;
    AVBufferRef *hardware; /* the device for NVENC; may be NULL */
};

struct dn_plan {
    struct dn_plan_setup setup;
    const struct dn_container *container; /* the one asked for, or the layout that stands in */
    struct dn_encoder encoder;            /* open, and ready for the first frame */
    enum dn_fate fates[DN_MAX_STREAMS];
};

/* Its warnings go to the input's report. Close it after a failure too. */
enum dn_status dn_plan_make(struct dn_plan *plan, const struct dn_plan_setup *setup,
                            struct dn_error *err);
void dn_plan_close(struct dn_plan *plan);

/* The first step of dn_plan_make: opens the encoder that loses least. */
enum dn_status dn_plan_choose_encoder(struct dn_plan *plan, struct dn_error *err);

#endif
