/* The course of a scene's noise: when to measure it, and what each frame's is between measurements.
 */
#ifndef DN_FILTER_NOISE_COURSE_H
#define DN_FILTER_NOISE_COURSE_H

#include "filter/noise.h"

/* A measurement on the frames that end with number last. */
struct dn_reading {
    struct dn_noise noise;
    int64_t last;
    float grain; /* of that frame */
    bool sure;   /* as dn_noise_measure says */
};

struct dn_noise_course {
    struct dn_reading latest; /* with the noise that the course is heading for */
    struct dn_noise given;    /* to the last frame that asked */
    int64_t paid_until;       /* the frame by which the measurements so far have been earned */
    bool rising;
    /* While the noise falls, frames from fall_start to fall_end go from before to latest, and later
     * ones lose a share of its sigma each. */
    struct dn_noise before;
    int64_t fall_start, fall_end;
    float fall_share;
};

void dn_course_start(struct dn_noise_course *course, const struct dn_reading *reading);

/* Whether to measure, now that frame last, of this grain, has come into view. */
bool dn_course_wants_reading(const struct dn_noise_course *course, int64_t last, float grain);

/* Returns the first frame whose noise should be asked for again, or INT64_MAX. */
int64_t dn_course_add(struct dn_noise_course *course, const struct dn_reading *reading);

/* Frames ask in order, but for what dn_course_add takes back. */
const struct dn_noise *dn_course_noise(struct dn_noise_course *course, int64_t number);

#endif
