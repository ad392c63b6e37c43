/* A clean clip and a noisy copy, luma only, with all that collab works out about the copy. */
#ifndef DN_TESTS_FIT_EXAMPLE_H
#define DN_TESTS_FIT_EXAMPLE_H

#include "backend/arena.h"
#include "filter/collab_grid.h"

enum {
    FRAMES = 20,
    STEP = 6
};

struct example {
    struct dn_plane clean[FRAMES], noisy[FRAMES];
    struct dn_plane pilot[FRAMES]; /* no data while the first stage is fitted */
    struct dn_field tracks[FRAMES][DN_MEMBERS];
    struct dn_profile profile;
    double error; /* a running mean of the squared error after denoising */
};

/* Both are 8-bit 4:2:0 y4m files of at least FRAMES frames. */
enum dn_status example_load(struct example *e, const char *clean, const char *noisy,
                            struct dn_arena *arena, struct dn_error *err);

/* For the groups that start in frame origin, with no rule and no sums. */
void example_describe(const struct example *e, int origin, int turn, struct dn_groups_args *args);

/* Runs the first stage over the whole clip. */
void example_make_pilot(struct example *e, const struct dn_rule *rule, struct dn_arena *arena);

#endif
