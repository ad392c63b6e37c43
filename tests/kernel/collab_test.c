/* What collab does to whole clips, told nothing about their noise. */
#include <math.h>
#include <stdio.h>

#include "kernel/common.h"
#include "kernel/rig.h"
#include "suites.h"

static const struct dn_format small = {128, 96, 8, 3, 1, 1, false};

struct pair {
    struct clip clean, noisy;
};

static struct pair make_pair(struct dn_format format, int count, double sigma, uint32_t seed)
{
    struct pair pair = {clip_moving(format, count, 2, -2, seed),
                        clip_moving(format, count, 2, -2, seed)};
    clip_add_noise(&pair.noisy, sigma, seed);
    return pair;
}

static void free_pair(struct pair *pair)
{
    clip_free(&pair->clean);
    clip_free(&pair->noisy);
}

static double gain_db(const struct pair *pair, const struct clip *out, int plane, int first,
                      int count)
{
    return clip_psnr(out, &pair->clean, plane, first, count) -
           clip_psnr(&pair->noisy, &pair->clean, plane, first, count);
}

/* The GPU if there is one, since the next test holds the back ends together. */
static struct dn_stream *fastest_stream(void)
{
    struct dn_stream *last = rig_stream(rig_stream_count() - 1);
    return last->device.backend->shares_host_memory ? rig_stream(0) : last;
}

static struct clip denoise(const struct clip *input, const char *settings)
{
    return rig_denoise(fastest_stream(), &(struct rig_job){.settings = settings, .input = input});
}

static const char *const presets[] = {"preset=fast", "preset=balanced", "preset=best"};

START_TEST(back_ends_agree_and_repeat_themselves)
{
    struct pair pair = make_pair((struct dn_format){71, 45, 10, 3, 1, 1, false}, 19, 10, 1);
    struct rig_job job = {.settings = presets[_i], .input = &pair.noisy};
    double first_gain = 0;
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip out = rig_denoise(rig_stream(s), &job);
        struct dn_stream other;
        struct dn_error err;
        ck_assert(!dn_stream_open(&other, &rig_stream(s)->device, 1, &err));
        struct clip again = rig_denoise(&other, &job);
        dn_stream_close(&other);
        clip_assert_near(&again, &out, 0, rig_stream(s)->device.description);
        const double gain = gain_db(&pair, &out, 0, 0, out.count);
        first_gain = s ? first_gain : gain;
        ck_assert_double_eq_tol(gain, first_gain, 0.05);
        clip_free(&out);
        clip_free(&again);
    }
    free_pair(&pair);
}
END_TEST

static const struct {
    struct dn_format format;
    int frames;
    double least_gain_db;
} cases[] = {
    {{128, 96, 8, 3, 1, 1, false}, 21, 6},   {{127, 65, 10, 3, 1, 0, false}, 9, 6},
    {{130, 64, 8, 3, 2, 0, false}, 8, 4},    {{96, 64, 16, 1, 0, 0, false}, 16, 6},
    {{96, 64, 8, 3, 0, 0, true}, 12, 6},     {{96, 64, 12, 3, 0, 0, true}, 7, 6},
    {{160, 128, 8, 3, 0, 0, false}, 1, 3.5}, {{160, 128, 8, 3, 0, 0, false}, 2, 4.5},
    {{160, 128, 8, 3, 0, 0, false}, 3, 5},   {{8, 6, 8, 1, 0, 0, false}, 25, 0.5},
};

START_TEST(every_frame_and_plane_gets_cleaner)
{
    struct pair pair = make_pair(cases[_i].format, cases[_i].frames, 10, _i + 1);
    struct clip out = denoise(&pair.noisy, presets[_i % 3]);
    for (int p = 0; p < out.format.planes; p++) {
        for (int n = 0; n < out.count; n++) {
            const double gain = gain_db(&pair, &out, p, n, 1);
            ck_assert_msg(gain > cases[_i].least_gain_db - (p ? 1.5 : 0),
                          "plane %d of frame %d gains %.2f dB", p, n, gain);
        }
    }
    clip_free(&out);
    free_pair(&pair);
}
END_TEST

START_TEST(clean_footage_is_left_alone)
{
    struct clip clean = clip_moving(small, 12, _i, 3, 5);
    struct clip out = denoise(&clean, "");
    ck_assert_double_gt(clip_psnr(&out, &clean, 0, 0, 12), 55);
    clip_free(&out);
    clip_free(&clean);
}
END_TEST

/* Borrows the frames. */
static struct clip join(struct dn_frame *room, const struct clip *a, const struct clip *b)
{
    memcpy(room, a->frame, a->count * sizeof *room);
    memcpy(room + a->count, b->frame, b->count * sizeof *room);
    return (struct clip){a->format, a->count + b->count, room};
}

START_TEST(scenes_come_out_as_they_would_alone)
{
    /* New content; then the same content with three times the noise. The grids repeat after 8
     * frames, so the second scene gets the same ones either way. */
    struct pair a = make_pair(small, 8, 4, 1), b = make_pair(small, 21, _i ? 12 : 4, _i ? 1 : 2);
    struct dn_frame frames[29], wanted_frames[29];
    const struct clip both = join(frames, &a.noisy, &b.noisy);
    struct clip out = denoise(&both, ""), alone_a = denoise(&a.noisy, ""),
                alone_b = denoise(&b.noisy, "");
    const struct clip wanted = join(wanted_frames, &alone_a, &alone_b);
    clip_assert_near(&out, &wanted, 0, "across a cut");
    clip_free(&out);
    clip_free(&alone_a);
    clip_free(&alone_b);
    free_pair(&a);
    free_pair(&b);
}
END_TEST

START_TEST(repeated_frames_come_out_as_they_would_once)
{
    const int times = _i;
    struct pair pair = make_pair(small, 20, 8, 3);
    struct clip once = denoise(&pair.noisy, "");
    struct dn_frame frames[80], wanted_frames[80], clean_frames[80];
    for (int n = 0; n < 20 * times; n++) {
        frames[n] = pair.noisy.frame[n / times];
        wanted_frames[n] = once.frame[n / times];
        clean_frames[n] = pair.clean.frame[n / times];
    }
    const struct clip input = {small, 20 * times, frames},
                      clean = {small, 20 * times, clean_frames};
    struct rig_job job = {.settings = "", .input = &input, .one_bar = true};
    struct clip out = rig_denoise(fastest_stream(), &job);
    clip_assert_near(&out, &(struct clip){small, 20 * times, wanted_frames}, 0, "repeats");
    /* The clock's bars change which grid a frame gets, and nothing that matters. */
    struct clip clocked = denoise(&input, "");
    ck_assert_double_eq_tol(clip_psnr(&clocked, &clean, 0, 0, 20 * times),
                            clip_psnr(&out, &clean, 0, 0, 20 * times), 0.05);
    clip_free(&clocked);
    clip_free(&out);
    clip_free(&once);
    free_pair(&pair);
}
END_TEST

/* Faint detail just above the black of the bars. */
static struct clip dark_clip(int bar_rows, double sigma)
{
    const struct dn_format format = {160, 96, 8, 1, 0, 0, false};
    struct clip picture = clip_moving(format, 12, 1, 0, 6);
    for (int i = 0; i < 12 * 160 * 96; i++)
        picture.frame[i % 12].plane[0].data[i / 12] =
            10 + picture.frame[i % 12].plane[0].data[i / 12] / 16;
    clip_add_noise(&picture, sigma, 6);
    struct clip boxed = clip_new((struct dn_format){160, 96 + 2 * bar_rows, 8, 1, 0, 0, false}, 12);
    for (int i = 0; i < 12 * 160 * boxed.format.height; i++) {
        const int at = i / 12 - 160 * bar_rows;
        boxed.frame[i % 12].plane[0].data[i / 12] =
            at < 0 || at >= 160 * 96 ? 16 : picture.frame[i % 12].plane[0].data[at];
    }
    clip_free(&picture);
    return boxed;
}

START_TEST(bars_cost_a_dark_picture_nothing)
{
    double psnr[2];
    for (int i = 0; i < 2; i++) {
        struct pair pair = {dark_clip(35 * i, 0), dark_clip(35 * i, 6)};
        struct clip out = denoise(&pair.noisy, "");
        /* Any error in the bars is charged to the picture. */
        psnr[i] = clip_psnr(&out, &pair.clean, 0, 0, 12) - 10 * log10(out.format.height / 96.0);
        clip_free(&out);
        free_pair(&pair);
    }
    ck_assert_double_gt(psnr[1], psnr[0] - 0.5);
}
END_TEST

START_TEST(a_long_freeze_is_denoised_and_stays_still)
{
    struct pair pair = make_pair(small, 10, 10, 7);
    struct dn_frame clean[49], noisy[49];
    for (int n = 0; n < 49; n++) {
        const int shown = n < 20 ? 0 : n < 28 ? n - 19 : n < 48 ? 8 : 9;
        clean[n] = pair.clean.frame[shown];
        noisy[n] = pair.noisy.frame[shown];
    }
    const struct pair frozen = {{small, 49, clean}, {small, 49, noisy}};
    struct clip out = denoise(&frozen.noisy, "");
    for (int n = 0; n < 49; n++) {
        ck_assert_msg(gain_db(&frozen, &out, 0, n, 1) > 3, "frame %d", n);
        if (n && noisy[n].plane->data == noisy[n - 1].plane->data)
            clip_assert_near(&(struct clip){small, 1, out.frame + n},
                             &(struct clip){small, 1, out.frame + n - 1}, 0, "freeze");
    }
    clip_free(&out);
    free_pair(&pair);
}
END_TEST

START_TEST(a_faint_mark_that_moves_on_a_clean_picture_is_no_repeat)
{
    struct clip clean = clip_new((struct dn_format){96, 64, 8, 1, 0, 0, false}, 12);
    for (int i = 0; i < 12 * 96 * 64; i++) {
        uint32_t seed = i / 12;
        clean.frame[i % 12].plane[0].data[i / 12] =
            100 + rig_random(&seed) % 40 + (i / 12 == 2000 + i % 12 ? 8 : 0);
    }
    struct clip out = denoise(&clean, "");
    clip_assert_near(&out, &clean, 0, "mark");
    clip_free(&out);
    clip_free(&clean);
}
END_TEST

/* Glyphs of 6x8 random dots: a title on black, a slide on grey, and a page that scrolls in jumps.
 */
START_TEST(graphics_are_left_as_they_are)
{
    struct clip page = clip_new((struct dn_format){160, 120, 8, 1, 0, 0, false}, _i == 2 ? 9 : 1);
    for (int i = 0; i < page.count * 160 * 120; i++) {
        const int n = i / (160 * 120), x = i % 160, y = i / 160 % 120 + 61 * n;
        uint32_t seed = x / 2 + y * 999;
        const bool ink = x % 10 < 6 && y % 12 < 8 && (_i || y / 40 == 1) && rig_random(&seed) % 2;
        page.frame[n].plane[0].data[i % (160 * 120)] = _i ? (ink ? 30 : 200) : (ink ? 235 : 16);
    }
    struct clip out = denoise(&page, "");
    clip_assert_near(&out, &page, 0, "graphics");
    clip_free(&out);
    clip_free(&page);
}
END_TEST

static const struct dn_format grey = {160, 120, 8, 1, 0, 0, false};

/* In from black, flicker, out to black, in from white, and a lamp that flickers. */
static double faded(int kind, double value, int n)
{
    switch (kind) {
    case 0:
        return floor(16 + (value - 16) * (n + 2) / 18);
    case 1:
        return value + n % 2 * 8;
    case 2:
        return 16 + (value - 16) * fmax(fmin((10 - n) / 7.0, 1), 0);
    case 3:
        return 235 + (value - 235) * fmin((n + 1) / 10.0, 1);
    default:
        return value * (1 + 0.06 * sin(2.1 * n));
    }
}

static struct clip faded_clip(int kind, int depth)
{
    struct clip clip =
        clip_moving((struct dn_format){160, 120, depth, 1, 0, 0, false}, 16, 1, 0, 8);
    for (int i = 0; i < 16 * 160 * 120; i++) {
        uint16_t *sample = &clip.frame[i % 16].plane[0].data[i / 16];
        *sample =
            (uint16_t)lround(ldexp(faded(kind, ldexp(*sample, 8 - depth), i % 16), depth - 8));
    }
    return clip;
}

/* Of the frames from first on. */
static void assert_left_alone(const struct clip *out, const struct clip *clean, int first)
{
    for (int n = first; n < out->count; n++) {
        const double psnr = clip_psnr(out, clean, 0, n, 1);
        ck_assert_msg(psnr > 50, "frame %d is at %.1f dB", n, psnr);
    }
}

START_TEST(fades_and_flicker_are_neither_cuts_nor_noise)
{
    struct clip clean = faded_clip(_i % 5, _i < 5 ? 8 : 16);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct rig_job job = {.settings = "", .input = &clean};
        struct clip out = rig_denoise(rig_stream(s), &job);
        ck_assert_int_eq(job.scenes, 1);
        assert_left_alone(&out, &clean, 0);
        clip_free(&out);
    }
    clip_free(&clean);
}
END_TEST

START_TEST(flicker_does_not_hide_the_noise)
{
    struct clip noisy = faded_clip(4, 8);
    clip_add_noise(&noisy, 3, 1);
    struct rig_job job = {.settings = "preset=fast", .input = &noisy};
    struct clip out = rig_denoise(rig_stream(0), &job);
    ck_assert_double_eq_tol(job.sigma[0], 3, 0.2);
    clip_free(&out);
    clip_free(&noisy);
}
END_TEST

/* Most tracks leave the picture in the first two; the others are beyond the search's reach. */
static const int fast_pans[][2] = {{-25, 0}, {13, 17}, {70, 0}, {-11, 47}, {150, -20}};

START_TEST(fast_pans_are_not_noise)
{
    const struct dn_format format = {320, 192, 8, 1, 0, 0, false};
    struct clip clean = clip_moving(format, 10, fast_pans[_i][0], fast_pans[_i][1], _i + 1);
    struct clip out = denoise(&clean, "");
    assert_left_alone(&out, &clean, 0);
    clip_free(&out);

    struct pair pair = {clean, clip_moving(format, 10, fast_pans[_i][0], fast_pans[_i][1], _i + 1)};
    clip_add_noise(&pair.noisy, 4, _i);
    struct rig_job job = {.settings = "preset=fast", .input = &pair.noisy};
    out = rig_denoise(rig_stream(0), &job);
    ck_assert_double_lt(job.sigma[0], 5);
    ck_assert_double_gt(gain_db(&pair, &out, 0, 0, 10), _i < 2 ? 4 : 0);
    clip_free(&out);
    free_pair(&pair);
}
END_TEST

/* In the last, still texture gives the picture more grain than the noise does. */
START_TEST(noise_that_fades_away_is_let_go_at_once)
{
    enum {
        FRAMES = 56,
        FIRST_CLEAN = 42
    };
    const bool textured = _i == 2;
    struct clip clean = clip_moving(grey, FRAMES, !textured, 0, 9),
                noisy = clip_moving(grey, FRAMES, !textured, 0, 9);
    for (int n = 0; n < FRAMES; n++) {
        struct clip one = {grey, 1, &noisy.frame[n]};
        clip_add_noise(&(struct clip){grey, 1, &clean.frame[n]}, 9 * textured, 1);
        clip_add_noise(&one, 9 * textured, 1);
        clip_add_noise(&one, fmin(fmax((FIRST_CLEAN - n) / 3.0, 0), 7), (n + 1) << 20);
    }
    struct rig_job job = {.settings = presets[_i > 0], .input = &noisy};
    struct clip out = rig_denoise(rig_stream(0), &job);
    ck_assert_int_eq(job.scenes, 1);
    assert_left_alone(&out, &clean, FIRST_CLEAN);
    const struct pair pair = {clean, noisy};
    ck_assert_double_gt(gain_db(&pair, &out, 0, 22, 12), 3);
    clip_free(&out);
    clip_free(&clean);
    clip_free(&noisy);
}
END_TEST

START_TEST(strength_orders_the_results)
{
    struct pair pair = make_pair(small, 9, 8, 4);
    double last_removed = 0;
    for (int i = 0; i < 3; i++) {
        char settings[32];
        snprintf(settings, sizeof settings, "strength=%g", 0.5 * (1 << i));
        struct clip out = denoise(&pair.noisy, settings);
        const double removed = 99 - clip_psnr(&out, &pair.noisy, 0, 0, 9);
        ck_assert_double_gt(removed, last_removed + 0.2);
        last_removed = removed;
        clip_free(&out);
    }
    free_pair(&pair);
}
END_TEST

DN_SUITE(collab)
{
    Suite *suite = suite_create("collab");
    TCase *tests = tcase_create("collab");
    tcase_add_loop_test(tests, back_ends_agree_and_repeat_themselves, 0, 3);
    tcase_add_loop_test(tests, every_frame_and_plane_gets_cleaner, 0, sizeof cases / sizeof *cases);
    tcase_add_loop_test(tests, clean_footage_is_left_alone, 0, 3);
    tcase_add_loop_test(tests, scenes_come_out_as_they_would_alone, 0, 2);
    tcase_add_loop_test(tests, repeated_frames_come_out_as_they_would_once, 2, 5);
    tcase_add_test(tests, bars_cost_a_dark_picture_nothing);
    tcase_add_test(tests, a_long_freeze_is_denoised_and_stays_still);
    tcase_add_loop_test(tests, graphics_are_left_as_they_are, 0, 3);
    tcase_add_loop_test(tests, fades_and_flicker_are_neither_cuts_nor_noise, 0, 6);
    tcase_add_test(tests, flicker_does_not_hide_the_noise);
    tcase_add_loop_test(tests, fast_pans_are_not_noise, 0, sizeof fast_pans / sizeof *fast_pans);
    tcase_add_loop_test(tests, noise_that_fades_away_is_let_go_at_once, 0, 3);
    tcase_add_test(tests, a_faint_mark_that_moves_on_a_clean_picture_is_no_repeat);
    tcase_add_test(tests, strength_orders_the_results);
    suite_add_tcase(suite, tests);
    return suite;
}
