/* Tells how each frame stands to the one before: a cut, a repeat, or more of the same. */
#ifndef DN_FILTER_SCENE_H
#define DN_FILTER_SCENE_H

#include "filter/motion.h"

struct dn_scenes;

enum dn_likeness {
    DN_FRAME_NEW,
    DN_FRAME_NEAR_REPEAT, /* it differs by much less than its noise, as a repeat does once encoded
                           */
    DN_FRAME_REPEAT,
};

struct dn_verdict {
    bool cut; /* other content, or quite another amount of noise */
    enum dn_likeness likeness;
    float grain;   /* a rough sigma of the first plane in 8-bit codes, from that frame alone */
    float stirred; /* the share of the picture that changed by more than fades and noise explain */
    struct dn_fade fade; /* from the frame before, where that explains much of the difference */
};

/* planes is how many to compare for repeats. Up to waiting frames may be surveyed and not judged.
 */
struct dn_scenes *dn_scenes_open(struct dn_arena *arena, const struct dn_format *format, int planes,
                                 int waiting);

/* Enqueues a look at the next frame. previous is NULL for the first. */
void dn_scenes_survey(struct dn_scenes *scenes, const struct dn_frame *frame,
                      const struct dn_frame *previous);

/* Waits for the oldest survey that is not yet judged. The next frame, if the clip has one, must
 * have been surveyed too. */
struct dn_verdict dn_scenes_judge(struct dn_scenes *scenes);

#endif
