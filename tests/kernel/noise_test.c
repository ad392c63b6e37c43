/* The noise meter, on noise whose strength is known. */
#include <math.h>
#include <stdlib.h>

#include "filter/noise_course.h"
#include "kernel/rig.h"
#include "suites.h"

static const struct dn_format grey = {256, 192, 8, 1, 0, 0, false};

static struct dn_noise measure_on(struct dn_stream *stream, const struct clip *clip)
{
    struct dn_arena arena = {.stream = stream};
    struct dn_frame frames[DN_NOISE_FRAMES];
    for (int n = 0; n < clip->count; n++) {
        frames[n] = dn_arena_frame(&arena, &clip->format);
        rig_copy_frame(stream, &frames[n], &clip->frame[n]);
    }
    struct dn_noise noise;
    dn_noise_measure(dn_noise_meter_open(&arena, &clip->format),
                     &(struct dn_noise_clip){frames, NULL, clip->count, 5, 0}, &noise);
    dn_arena_free(&arena);
    ck_assert_int_eq(stream->error.status, DN_OK);
    return noise;
}

/* On every back end, which must agree. Frees the clip. */
static struct dn_noise measure(struct clip *clip)
{
    const struct dn_noise noise = measure_on(rig_stream(0), clip);
    for (int s = 1; s < rig_stream_count(); s++) {
        const struct dn_noise other = measure_on(rig_stream(s), clip);
        for (int p = 0; p < clip->format.planes; p++)
            ck_assert_float_eq_tol(other.variance[p], noise.variance[p],
                                   0.01 * noise.variance[p] + 1e-3);
    }
    clip_free(clip);
    return noise;
}

static const struct {
    int frames, depth;
    double sigma, tolerance;
} whites[] = {{8, 8, 2, 0.08}, {8, 10, 7, 0.05}, {8, 16, 20, 0.05}, {5, 8, 7, 0.06},
              {3, 8, 7, 0.08}, {2, 8, 7, 0.1},   {1, 8, 12, 0.25}};

START_TEST(white_noise_is_measured_in_each_plane)
{
    const struct dn_format format = {250, 190, whites[_i].depth, 3, 0, 0, false};
    struct clip clip = clip_moving(format, whites[_i].frames, 3, -1, _i);
    clip_add_noise(&clip, whites[_i].sigma, _i);
    const struct dn_noise noise = measure(&clip);
    for (int p = 0; p < 3; p++) {
        ck_assert_double_eq_tol(sqrtf(noise.variance[p]) / whites[_i].sigma, 1,
                                whites[_i].tolerance);
        ck_assert_float_lt(noise.plane[p].coded, 0.2f);
    }
}
END_TEST

START_TEST(noise_that_grows_in_the_shadows_is_followed)
{
    struct clip clip = clip_new(grey, 8);
    uint32_t seed = 1;
    for (int i = 0; i < 8 * grey.width * grey.height; i++) {
        const double brightness = 40 + 0.7 * (i % grey.width);
        clip.frame[i / (grey.width * grey.height)].plane[0].data[i % (grey.width * grey.height)] =
            (uint16_t)lround(brightness + 400 / brightness * rig_gaussian(&seed));
    }
    const struct dn_noise noise = measure(&clip);
    for (int brightness = 50; brightness < 210; brightness += 32)
        ck_assert_double_eq_tol(
            sqrtf(noise.plane[0].level[dn_level_of((float)brightness)]) * brightness / 400, 1, 0.1);
}
END_TEST

/* The dark strip is a fifth of the picture, and only 8 whole blocks of a colour plane. */
START_TEST(a_small_picture_has_its_colour_noise_measured_at_each_brightness)
{
    struct clip clip = clip_new((struct dn_format){160, 64, 8, 3, 1, 1, false}, 8);
    uint32_t seed = 2;
    for (int i = 0; i < 8 * 3; i++) {
        const struct dn_plane *plane = &clip.frame[i / 3].plane[i % 3];
        for (int at = 0; at < plane->width * plane->height; at++) {
            const bool dark = at % plane->width < plane->width / 5;
            const double value = i % 3 || !dark ? 128 : 50;
            plane->data[at] = (uint16_t)lround(value + (dark ? 8 : 3) * rig_gaussian(&seed));
        }
    }
    const struct dn_noise noise = measure(&clip);
    for (int p = 1; p < 3; p++) {
        ck_assert_float_eq_tol(sqrtf(noise.plane[p].level[dn_level_of(50)]), 8, 0.6f);
        ck_assert_float_eq_tol(sqrtf(noise.plane[p].level[dn_level_of(130)]), 3, 0.3f);
    }
}
END_TEST

START_TEST(blurred_noise_has_a_falling_spectrum)
{
    struct clip clip = clip_moving(grey, 8, 0, 0, 1);
    uint32_t seed = 1;
    double last = 0;
    for (int i = 0; i < 8 * grey.width * grey.height; i++) {
        const double next = 4 * rig_gaussian(&seed);
        uint16_t *sample = &clip.frame[i / (grey.width * grey.height)]
                                .plane[0]
                                .data[i % (grey.width * grey.height)];
        *sample = (uint16_t)lround(*sample + last + next);
        last = next;
    }
    /* The sum of two neighbours along a row has a correlation of one half with the next. */
    const struct dn_noise noise = measure(&clip);
    for (int u = 1; u < 8; u++) {
        float mean = 0;
        for (int v = 0; v < 8; v++)
            mean += noise.plane[0].spectrum[v * 8 + u] / 8;
        double wanted = 1;
        for (int x = 0; x < 7; x++)
            wanted += cos(M_PI * u * (x + 0.5) / 8) * cos(M_PI * u * (x + 1.5) / 8) / 4;
        ck_assert_double_eq_tol(mean, wanted, 0.1);
    }
}
END_TEST

START_TEST(bars_and_logos_do_not_hide_the_noise)
{
    struct clip clip = clip_moving(grey, 8, 2, 1, 3);
    clip_add_noise(&clip, 6, 3);
    for (int n = 0; n < 8; n++) {
        for (int i = 0; i < grey.width * grey.height; i++) {
            const int x = i % grey.width, y = i / grey.width;
            uint16_t *sample = &clip.frame[n].plane[0].data[i];
            if (y < 45 || y > 150)
                *sample = 16;
            else if (x > 180 && y < 90)
                *sample = (uint16_t)(100 + x * y % 50);
        }
    }
    ck_assert_double_eq_tol(sqrtf(measure(&clip).variance[0]), 6, 0.4);
}
END_TEST

START_TEST(texture_that_slides_by_parts_of_a_pixel_is_not_noise)
{
    struct clip clip = clip_new(grey, 8);
    uint32_t seed = 7;
    double waves[24][3];
    for (int i = 0; i < 24 * 3; i++)
        waves[i / 3][i % 3] = rig_gaussian(&seed) * (i % 3 < 2 ? 0.7 : 9);
    for (int i = 0; i < 8 * grey.width * grey.height; i++) {
        const int n = i / (grey.width * grey.height), row = i / grey.width % grey.height;
        double value = 128;
        for (int k = 0; k < 24; k++)
            value += 5 * sin(waves[k][0] * (i % grey.width + 0.4 * n) +
                             waves[k][1] * (row + 0.3 * n) + waves[k][2]);
        clip.frame[n].plane[0].data[i % (grey.width * grey.height)] = (uint16_t)lround(value);
    }
    /* Followed by whole pixels, it changes as much as noise of sigma 4 would. */
    ck_assert_float_lt(sqrtf(measure(&clip).variance[0]), 2);
}
END_TEST

START_TEST(noise_that_lingers_reads_as_coded)
{
    struct clip clip = clip_moving(grey, 8, 0, 0, 2);
    uint32_t seed = 5;
    for (int i = 0; i < grey.width * grey.height; i++) {
        double noise = 3.5 * rig_gaussian(&seed);
        for (int n = 0; n < 8; n++) {
            noise = 0.6 * noise + 2.8 * rig_gaussian(&seed);
            clip.frame[n].plane[0].data[i] =
                (uint16_t)lround(clip.frame[n].plane[0].data[i] + noise);
        }
    }
    ck_assert_float_gt(measure(&clip).plane[0].coded, 0.9f);
}
END_TEST

START_TEST(noise_that_a_codec_froze_in_places_is_still_found)
{
    struct clip clip = clip_new(grey, 8);
    const int samples = grey.width * grey.height;
    uint32_t seed = 3;
    for (int i = 0; i < 8 * samples; i++) {
        const int n = i / samples, at = i % samples;
        uint32_t block = n * 7919 + at % grey.width / 16 + at / grey.width / 16 * 64;
        const bool skipped = n && rig_random(&block) % 4;
        clip.frame[n].plane[0].data[at] = skipped ? clip.frame[n - 1].plane[0].data[at]
                                                  : (uint16_t)lround(120 + 4 * rig_gaussian(&seed));
    }
    const struct dn_noise noise = measure(&clip);
    ck_assert_float_gt(sqrtf(noise.variance[0]), 1.2f);
    ck_assert_float_gt(noise.plane[0].coded, 0.3f);
}
END_TEST

static struct dn_reading reading_of(float sigma, int64_t last, bool sure)
{
    struct dn_reading reading = {.last = last, .grain = sigma, .sure = sure};
    dn_noise_set_white(&reading.noise, sigma);
    return reading;
}

START_TEST(what_wild_motion_showed_gives_way_to_a_sure_reading)
{
    const struct dn_reading readings[] = {reading_of(1, 7, false), reading_of(5, 19, true),
                                          reading_of(1, 31, false)};
    struct dn_noise_course course;
    dn_course_start(&course, &readings[0]);
    ck_assert(dn_course_wants_reading(&course, 19, 1));
    dn_course_add(&course, &readings[1]);
    dn_course_add(&course, &readings[2]);
    for (int n = 31; n < 70; n++)
        dn_course_noise(&course, n);
    ck_assert_float_eq_tol(dn_course_noise(&course, 70)->variance[0], 25, 0.1f);
}
END_TEST

/* Steady grain, then grain that jumps about while the noise stays as it is. */
START_TEST(steady_noise_is_seldom_measured)
{
    struct dn_reading reading = reading_of(5, 7, true);
    struct dn_noise_course course;
    dn_course_start(&course, &reading);
    uint32_t seed = 1;
    int count = 0;
    for (reading.last = 8; reading.last < 968; reading.last++) {
        reading.grain = 5 * expf((_i ? 0.3f : 0.02f) * (float)rig_gaussian(&seed));
        if (dn_course_wants_reading(&course, reading.last, reading.grain)) {
            dn_course_add(&course, &reading);
            count++;
        }
    }
    ck_assert_int_le(count, _i ? 960 / 12 + 1 : 960 / 96);
}
END_TEST

DN_SUITE(noise)
{
    Suite *suite = suite_create("noise");
    TCase *tests = tcase_create("noise");
    tcase_add_loop_test(tests, white_noise_is_measured_in_each_plane, 0,
                        sizeof whites / sizeof *whites);
    tcase_add_test(tests, noise_that_grows_in_the_shadows_is_followed);
    tcase_add_test(tests, a_small_picture_has_its_colour_noise_measured_at_each_brightness);
    tcase_add_test(tests, blurred_noise_has_a_falling_spectrum);
    tcase_add_test(tests, bars_and_logos_do_not_hide_the_noise);
    tcase_add_test(tests, texture_that_slides_by_parts_of_a_pixel_is_not_noise);
    tcase_add_test(tests, noise_that_lingers_reads_as_coded);
    tcase_add_test(tests, noise_that_a_codec_froze_in_places_is_still_found);
    tcase_add_test(tests, what_wild_motion_showed_gives_way_to_a_sure_reading);
    tcase_add_loop_test(tests, steady_noise_is_seldom_measured, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
