/* Measurements scatter, so the noise eases toward each one. A fall is followed closely instead,
 * back to the frames that showed it and on ahead of them: noise that is assumed and is no longer
 * there costs detail. */
#include "filter/noise_course.h"

#include <math.h>

/* In frames. */
enum {
    CALM_INTERVAL = 96,
    DRIFT_INTERVAL = 12, /* on average; a measurement takes as long as a few frames do */
    SHORTEST_INTERVAL = 4,
    MOST_SAVED = 2 * DRIFT_INTERVAL,
};

#define HARMLESS_SIGMA 0.7f

void dn_course_start(struct dn_noise_course *course, const struct dn_reading *reading)
{
    *course = (struct dn_noise_course){
        .latest = *reading, .given = reading->noise, .paid_until = reading->last - DRIFT_INTERVAL};
}

static bool has_drifted(const struct dn_noise_course *course, float grain)
{
    return fabsf(grain - course->latest.grain) > 0.2f * course->latest.grain + 0.1f;
}

/* Fine texture adds to the grain, which then changes little even if all of the noise goes. */
static bool may_have_fallen(const struct dn_noise_course *course, float grain)
{
    const struct dn_noise *noise = &course->latest.noise;
    const float before = course->latest.grain;
    float finest = 0;
    for (int i = 0; i < 16; i++)
        finest += noise->variance[0] * noise->plane[0].spectrum[(4 + i / 4) * 8 + 4 + i % 4] / 16;
    return sqrtf(noise->variance[0]) > HARMLESS_SIGMA && grain < 0.96f * before &&
           (has_drifted(course, grain) || before * before - grain * grain > 0.35f * finest);
}

bool dn_course_wants_reading(const struct dn_noise_course *course, int64_t last, float grain)
{
    const int64_t since = last - course->latest.last;
    if (since < SHORTEST_INTERVAL)
        return false;
    if (course->fall_share > 0 || course->rising || since >= CALM_INTERVAL)
        return true;
    return last - course->paid_until >= DRIFT_INTERVAL &&
           (may_have_fallen(course, grain) ||
            (since >= DRIFT_INTERVAL && (has_drifted(course, grain) || !course->latest.sure)));
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Takes a reading as it is, for the middle of its frames. */
static void follow_fall(struct dn_noise_course *course, const struct dn_reading *reading,
                        bool goes_on)
{
    const float was = sqrtf(course->latest.noise.variance[0]),
                now = sqrtf(reading->noise.variance[0]);
    course->before = course->latest.noise;
    course->fall_end = reading->last - DN_NOISE_FRAMES / 2;
    course->fall_start =
        later(course->latest.last, reading->last - DRIFT_INTERVAL) - DN_NOISE_FRAMES / 2;
    course->fall_share =
        goes_on ? (was - now) / (float)(course->fall_end - course->fall_start) / (now + 0.01f) : 0;
    course->latest = *reading;
}

int64_t dn_course_add(struct dn_noise_course *course, const struct dn_reading *reading)
{
    struct dn_reading *latest = &course->latest;
    const bool falling = course->fall_share > 0;
    if (!falling && !course->rising)
        course->paid_until = later(course->paid_until + DRIFT_INTERVAL, reading->last - MOST_SAVED);
    const float was = sqrtf(latest->noise.variance[0]), now = sqrtf(reading->noise.variance[0]);
    const bool fell = falling ? now < 0.95f * was - 0.1f
                              : now < 0.88f * was - 0.1f && may_have_fallen(course, reading->grain);
    const bool drifted = course->rising || has_drifted(course, reading->grain);
    course->rising = reading->sure && drifted && !falling && reading->grain > latest->grain &&
                     now > 1.12f * was + 0.2f;
    if (reading->sure && (fell || falling)) {
        follow_fall(course, reading, fell);
        return course->fall_start;
    }
    /* Wild motion is no reason to think that the noise has changed. */
    if (reading->sure || !latest->sure) {
        dn_noise_blend(&latest->noise, &reading->noise, drifted || !latest->sure ? 1 : 0.5f);
        latest->sure = reading->sure;
    }
    latest->last = reading->last;
    latest->grain = reading->grain;
    course->fall_share = 0;
    return INT64_MAX;
}

const struct dn_noise *dn_course_noise(struct dn_noise_course *course, int64_t number)
{
    struct dn_noise *given = &course->given;
    if (number <= course->fall_end && course->fall_start < course->fall_end) {
        *given = course->before;
        dn_noise_blend(given, &course->latest.noise,
                       (float)later(number - course->fall_start, 0) /
                           (float)(course->fall_end - course->fall_start));
    } else if (course->fall_share > 0) {
        const float left = fmaxf(1 - course->fall_share * (float)(number - course->fall_end), 0);
        *given = course->latest.noise;
        dn_noise_scale(given, left * left);
    } else {
        dn_noise_blend(given, &course->latest.noise, 0.2f);
    }
    return given;
}
