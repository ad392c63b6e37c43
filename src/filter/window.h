/* The frames around the one being made, with their scenes and their noise. */
#ifndef DN_FILTER_WINDOW_H
#define DN_FILTER_WINDOW_H

#include "filter/filter.h"
#include "filter/noise.h"
#include "filter/scene.h"

struct dn_window;

struct dn_window_setup {
    struct dn_format format; /* of dn_slot.picture */
    struct dn_needs needs;
    double sigma; /* as the job gave it, or NaN */
    bool has_reference;
    bool converted; /* the pictures are a conversion of the source, which is kept beside them */
    /* Frames at least this much like the one before are left out; DN_FRAME_NEW leaves none out. */
    enum dn_likeness leave_out;
};

struct dn_entry {
    struct dn_slot slot;
    struct dn_frame source; /* the same memory as slot.picture, unless that is a conversion */
    struct dn_noise noise;
    struct dn_verdict verdict;
    int64_t beat, scene;
    bool held;       /* part of a freeze too long to leave out: it takes the last frame's result */
    bool starts_run; /* of frames that a view stays within: it follows a cut or such a freeze */
    int repeats;     /* frames after this one that were left out */
};

/* NULL, with the error in the arena's stream, on failure. */
struct dn_window *dn_window_open(struct dn_arena *arena, const struct dn_window_setup *setup);

/* The most frames that have come in and not yet gone out, repeats included. */
int dn_window_delay(const struct dn_window *window);

/* A frame comes in by filling the pictures and the beat of the free entry, then calling
 * dn_window_add. */
struct dn_entry *dn_window_free_entry(struct dn_window *window);
void dn_window_add(struct dn_window *window);
void dn_window_finish(struct dn_window *window);

bool dn_window_ready(const struct dn_window *window);

/* Moves on to the next frame and fills in all of view but out. Both stay good until the next call.
 */
const struct dn_entry *dn_window_next(struct dn_window *window, struct dn_view *view);

#endif
