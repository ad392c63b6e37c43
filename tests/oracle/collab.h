/* One pass of collab's groups over 8 frames of a plane, from the definition, in double precision.
 */
#ifndef DN_TESTS_ORACLE_COLLAB_H
#define DN_TESTS_ORACLE_COLLAB_H

#include "kernel/collab.h"

struct oracle_collab {
    struct dn_plane noisy[8], pilot[8]; /* no data in pilot for the first stage */
    struct dn_plane luma;
    struct dn_field tracks[8];
    bool chroma;
    int shift_x, shift_y, depth;
    int step, offset_x, offset_y;
    const struct dn_profile *profile;
    const struct dn_rule *rule;
};

/* Writes the 8 frames, rounded and without dither. A sample under no block stays as it was. */
void oracle_collab(const struct oracle_collab *pass, const struct dn_plane out[8]);

#endif
