/* Whole-pixel block motion between nearby frames, for every filter that follows it. */
#ifndef DN_FILTER_MOTION_H
#define DN_FILTER_MOTION_H

#include "backend/arena.h"
#include "kernel/motion.h"

struct dn_motion;

/* A change of brightness and contrast: a value in 8-bit codes becomes gain * value + lift. */
struct dn_fade {
    float gain, lift;
};

#define DN_NO_FADE ((struct dn_fade){1, 0})

struct dn_motion_setup {
    int width, height, depth;
    int block;         /* side of the window that is compared: even, 4 to 32 */
    int step;          /* side of a cell, 1 to block; the window is centred on the cell */
    int radius;        /* of the full search at the top of the pyramid, 1 to 8 */
    int levels;        /* at most; small pictures get fewer */
    int frames;        /* how many of the latest frames stay usable */
    bool hurried;      /* leave out the last pass, a third of the work */
    bool forward_only; /* tracks will only go to later frames, which halves the work */
};

/* Cells of 8 pixels, which dn_follow needs, and a reach of about 160 pixels a frame at 1080p and
 * above. */
struct dn_motion_setup dn_motion_usual(const struct dn_format *format, int frames);

/* NULL, with the error in the arena's stream, on failure. */
struct dn_motion *dn_motion_open(struct dn_arena *arena, const struct dn_motion_setup *setup);

/* A field of the right size for dn_motion_track. */
struct dn_field dn_motion_new_field(const struct dn_motion *motion, struct dn_arena *arena);

/* Takes in a frame. With follows, it also finds the motion to and from frame number - 1. sigma is
 * the plane's noise in 8-bit codes. */
void dn_motion_add(struct dn_motion *motion, int64_t number, const struct dn_plane *plane,
                   float sigma, bool follows);

/* The same for the plane as it would be after a fade, whose gain is at most 32. sigma is the noise
 * after it too. */
void dn_motion_add_faded(struct dn_motion *motion, int64_t number, const struct dn_plane *plane,
                         struct dn_fade fade, float sigma, bool follows);

/* Fills fields[k] with the vectors from frame number to frame first + k, for k below count, which
 * is at most DN_MAX_TRACK. The range includes number, whose field is zero, and lies in one scene.
 */
void dn_motion_track(struct dn_motion *motion, int64_t number, int64_t first, int count,
                     const struct dn_field *fields);

/* Fills count fields, at most DN_MAX_SIMILAR, with the likest other places in the same frame. */
void dn_motion_similar(struct dn_motion *motion, int64_t number, int count,
                       const struct dn_field *fields);

#endif
