/* The noise meter, on noise whose strength is known. */
#include <math.h>
#include <stdlib.h>

#include "filter/noise.h"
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
    dn_noise_measure(dn_noise_meter_open(&arena, &clip->format), frames, clip->count, 5, &noise);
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

DN_SUITE(noise)
{
    Suite *suite = suite_create("noise");
    TCase *tests = tcase_create("noise");
    tcase_add_loop_test(tests, white_noise_is_measured_in_each_plane, 0,
                        sizeof whites / sizeof *whites);
    tcase_add_test(tests, noise_that_grows_in_the_shadows_is_followed);
    tcase_add_test(tests, blurred_noise_has_a_falling_spectrum);
    tcase_add_test(tests, bars_and_logos_do_not_hide_the_noise);
    tcase_add_test(tests, texture_that_slides_by_parts_of_a_pixel_is_not_noise);
    tcase_add_test(tests, noise_that_lingers_reads_as_coded);
    tcase_add_test(tests, noise_that_a_codec_froze_in_places_is_still_found);
    suite_add_tcase(suite, tests);
    return suite;
}
