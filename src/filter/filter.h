/* What an algorithm implements. It enqueues kernels and never learns which back end runs them. */
#ifndef DN_FILTER_FILTER_H
#define DN_FILTER_FILTER_H

#include "backend/arena.h"
#include "filter/settings.h"

struct dn_noise;

/* Fixed for the whole job. With interlaced video, format describes one field. */
struct dn_filter_setup {
    struct dn_arena *arena; /* all of the filter's memory; its stream takes the kernels */
    struct dn_format format;
    const struct dn_denoise *denoise;
    /* For each plane. A plane at 0 is taken from the input afterwards, so a filter may skip it. */
    float strength[DN_MAX_PLANES];
    bool has_reference;
};

/* What a filter asks of the frame window. */
struct dn_needs {
    int before, after; /* frames on each side of the one being made */
    bool scenes;       /* find cuts even if before and after are 0, for a filter with history */
    bool noise;        /* measure the noise, unless the job gives sigma */
    /* Leave repeated frames out of the window, and repeat the result: a copy of the noise is no
     * second opinion. */
    bool distinct_frames;
    /* Planes that the filter never writes; they are taken from the input. */
    bool skips_plane[DN_MAX_PLANES];
};

/* One frame in the window. */
struct dn_slot {
    int64_t number; /* from 0; a filter may key its own rings on it */
    /* Counts as number does, but from 0 in each bar of the clip's clock, so that it is the same
     * wherever the job starts. */
    int64_t turn;
    struct dn_frame picture;
    struct dn_frame reference; /* the guide clip's frame, if there is one */
    /* The noise in each plane, in 8-bit codes and not multiplied by strength; may be 0. */
    float sigma[DN_MAX_PLANES];
    const struct dn_noise *noise; /* the whole profile */
};

/* The frame to make and its neighbours, which never reach across a cut. */
struct dn_view {
    const struct dn_slot *const *slot; /* slot[-before] to slot[after]; slot[0] is the frame */
    int before, after;                 /* fewer than asked for near the ends of a scene */
    bool starts_scene;
    const struct dn_frame *out;
};

struct dn_filter {
    const char *name;
    const char *help;
    const struct dn_param *params; /* the layout of dn_denoise.options */
    size_t state_bytes;            /* zeroed before open */
    /* Takes RGB as brightness and two colour differences, at 16 bits whatever the source's depth.
     */
    bool opponent;
    bool uses_preset;

    /* Optional: refuses options that conflict, naming the field in err->pointer. */
    enum dn_status (*check)(const void *options, struct dn_error *err);
    /* Takes memory and fills in needs, or refuses the format. setup outlives the state. */
    enum dn_status (*open)(void *state, const struct dn_filter_setup *setup, struct dn_needs *needs,
                           struct dn_error *err);
    /* Enqueues the making of one frame. Frames come in order. */
    void (*process)(void *state, const struct dn_view *view);
};

#endif
