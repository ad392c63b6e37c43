/* What nlmeans and fastnlm do with their automatic settings, with motion, and with bad requests. */
#include <stdio.h>
#include <string.h>

#include "filter/denoiser.h"
#include "filter/filter.h"
#include "kernel/rig.h"
#include "suites.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

static const struct dn_format YUV420 = {160, 96, 8, 3, 1, 1, false};

static struct clip noisy_clip(struct dn_format format, int count, int dx, int dy, double sigma)
{
    struct clip clip = clip_moving(format, count, dx, dy, 1);
    clip_add_noise(&clip, sigma, 7);
    return clip;
}

static struct clip denoise(int stream, const char *settings, const struct clip *input)
{
    return rig_denoise(rig_stream(stream), &(struct rig_job){settings, .input = input});
}

static const struct {
    const char *settings;
    int depth;
    bool rgb;
} automatic[] = {
    {"algorithm=nlmeans", 8, false},
    {"algorithm=nlmeans", 10, false},
    {"algorithm=nlmeans", 16, true},
    {"algorithm=nlmeans weight_mode=linear", 8, false},
    {"algorithm=nlmeans weight_mode=square", 8, false},
    {"algorithm=nlmeans weight_mode=eighth_power", 8, false},
    {"algorithm=nlmeans prefilter=bilateral motion=true", 10, false},
    {"algorithm=fastnlm", 8, false},
    {"algorithm=fastnlm search_size=11", 10, false},
    {"algorithm=fastnlm search_size=11 norm=l1", 16, false},
    {"algorithm=fastnlm search_size=11", 8, true},
};

static struct dn_format automatic_format(int index)
{
    const int shift = !automatic[index].rgb;
    return (struct dn_format){160, 96, automatic[index].depth, 3, shift, shift, !shift};
}

START_TEST(the_automatic_strength_cleans_every_plane)
{
    struct clip clean = clip_moving(automatic_format(_i), 3, 1, 0, 1);
    struct clip noisy = noisy_clip(clean.format, 3, 1, 0, 10);
    struct clip got = denoise(rig_stream_count() - 1, automatic[_i].settings, &noisy);
    for (int p = 0; p < 3; p++)
        ck_assert_double_gt(clip_psnr(&got, &clean, p, 0, 3),
                            clip_psnr(&noisy, &clean, p, 0, 3) + 2);
    clip_free(&clean);
    clip_free(&noisy);
    clip_free(&got);
}
END_TEST

START_TEST(no_noise_leaves_the_picture_alone)
{
    struct clip input = noisy_clip(automatic_format(_i), 2, 1, 0, 0.3);
    char settings[128];
    snprintf(settings, sizeof settings, "%s sigma=0", automatic[_i].settings);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip got = denoise(s, settings, &input);
        clip_assert_near(&got, &input, 0, settings);
        clip_free(&got);
    }
    clip_free(&input);
}
END_TEST

START_TEST(detail_with_no_match_is_kept)
{
    struct clip input = noisy_clip(YUV420, 1, 0, 0, 12);
    struct clip kept =
        denoise(rig_stream_count() - 1, "algorithm=nlmeans temporal_radius=0 sigma=3", &input);
    struct clip blurred = denoise(0, "algorithm=nlmeans temporal_radius=0 h=3.5", &input);
    ck_assert_double_gt(clip_psnr(&kept, &input, 0, 0, 1), 60);
    ck_assert_double_lt(clip_psnr(&blurred, &input, 0, 0, 1), 35);
    clip_free(&input);
    clip_free(&kept);
    clip_free(&blurred);
}
END_TEST

static const char *const equivalent[][2] = {
    {"algorithm=nlmeans h=3 strength=2", "algorithm=nlmeans h=6"},
    {"algorithm=nlmeans h=5 chroma_strength=2", "algorithm=nlmeans h=5 chroma_h=10"},
    {"algorithm=nlmeans sigma=3 strength=2", "algorithm=nlmeans sigma=6"},
    {"algorithm=nlmeans h=6 chroma_strength=0", "algorithm=nlmeans h=6 channels=luma"},
    {"algorithm=nlmeans h=6 temporal_radius=0 motion=true",
     "algorithm=nlmeans h=6 temporal_radius=0"},
    {"algorithm=nlmeans h=6 motion=true motion_block_size=8",
     "algorithm=nlmeans h=6 motion=true motion_block_size=8 motion_overlap=4"},
    {"algorithm=fastnlm search_size=7 h=3 strength=2", "algorithm=fastnlm search_size=7 h=6"},
    {"algorithm=fastnlm search_size=7 h=5 chroma_strength=2",
     "algorithm=fastnlm search_size=6 h=5 chroma_h=10"},
};

START_TEST(two_ways_to_say_a_thing_agree)
{
    struct clip input = noisy_clip(YUV420, 2, 1, 0, 6);
    struct clip a = denoise(0, equivalent[_i][0], &input),
                b = denoise(0, equivalent[_i][1], &input);
    clip_assert_near(&a, &b, 0, equivalent[_i][0]);
    ck_assert_double_lt(clip_psnr(&a, &input, 0, 0, 2), 60);
    clip_free(&input);
    clip_free(&a);
    clip_free(&b);
}
END_TEST

static const char *const following[] = {
    "",
    "motion_block_size=8 motion_overlap=0",
    "motion_block_size=32 motion_overlap=24 motion_levels=1 motion_search_radius=8",
    "temporal_radius=2 prefilter=bilateral",
    "channels=chroma prefilter=bilateral",
};

START_TEST(motion_gains_on_a_fast_pan)
{
    struct clip clean = clip_moving(YUV420, 6, 8, -6, 1), noisy = noisy_clip(YUV420, 6, 8, -6, 10);
    char still[256], moving[256];
    snprintf(still, sizeof still, "algorithm=nlmeans sigma=10 %s", following[_i]);
    snprintf(moving, sizeof moving, "algorithm=nlmeans sigma=10 motion=true %s", following[_i]);
    struct clip without = denoise(0, still, &noisy), first = denoise(0, moving, &noisy);
    for (int p = strstr(still, "chroma") != NULL; p < 3; p++)
        ck_assert_double_gt(clip_psnr(&first, &clean, p, 1, 4),
                            clip_psnr(&without, &clean, p, 1, 4) + 1);
    struct clip last = denoise(rig_stream_count() - 1, moving, &noisy);
    ck_assert_double_eq_tol(clip_psnr(&last, &clean, 1, 0, 6), clip_psnr(&first, &clean, 1, 0, 6),
                            0.05);
    clip_free(&clean);
    clip_free(&noisy);
    clip_free(&without);
    clip_free(&first);
    clip_free(&last);
}
END_TEST

static const char *const temporal[] = {
    "algorithm=nlmeans sigma=4 h=60 temporal_radius=2 motion=true prefilter=bilateral",
    "algorithm=fastnlm h=60 search_size=5 temporal_size=5",
};

START_TEST(scenes_are_filtered_apart)
{
    struct clip scenes[] = {clip_moving(YUV420, 4, 2, 0, 1), clip_moving(YUV420, 4, 0, 2, 2)};
    struct dn_frame frames[8];
    for (int n = 0; n < 8; n++)
        frames[n] = scenes[n / 4].frame[n % 4];
    struct clip whole = denoise(0, temporal[_i], &(struct clip){YUV420, 8, frames});
    for (int i = 0; i < 2; i++) {
        struct clip apart = denoise(0, temporal[_i], &scenes[i]);
        clip_assert_near(&(struct clip){YUV420, 4, whole.frame + 4 * i}, &apart, 0, temporal[_i]);
        clip_free(&apart);
        clip_free(&scenes[i]);
    }
    clip_free(&whole);
}
END_TEST

static const char *const conflicts[][2] = {
    {"algorithm=nlmeans motion_block_size=9", "motion_block_size"},
    {"algorithm=nlmeans motion_block_size=16 motion_overlap=16", "motion_overlap"},
    {"algorithm=nlmeans motion_overlap=2.5", "motion_overlap"},
    {"algorithm=nlmeans prefilter=bilateral reference=guide", "prefilter"},
    {"algorithm=nlmeans channels=yuv chroma_h=2", "chroma_h"},
};

START_TEST(a_conflict_is_refused_by_name)
{
    const struct dn_denoise settings = rig_settings(conflicts[_i][0]);
    struct dn_error err;
    ck_assert_int_eq(settings.filter->check(settings.options, &err), DN_INVALID_FIELD);
    ck_assert_str_eq(err.pointer, conflicts[_i][1]);
    ck_assert_ptr_nonnull(strstr(err.message, conflicts[_i][1]));
}
END_TEST

static const struct {
    const char *settings, *needs;
    struct dn_format format;
} misfits[] = {
    {"algorithm=nlmeans channels=yuv", "4:4:4", {16, 16, 8, 3, 1, 0, false}},
    {"algorithm=nlmeans channels=rgb", "RGB", {16, 16, 8, 3, 0, 0, false}},
    {"algorithm=nlmeans channels=chroma", "YUV", {16, 16, 8, 1, 0, 0, false}},
    {"algorithm=nlmeans channels=luma", "grey", {16, 16, 8, 3, 0, 0, true}},
};

START_TEST(channels_that_the_video_lacks_are_refused)
{
    const struct dn_denoise settings = rig_settings(misfits[_i].settings);
    const struct dn_denoiser_setup setup = {rig_stream(0), &settings, misfits[_i].format, false};
    struct dn_denoiser *denoiser;
    struct dn_error err;
    ck_assert_int_eq(dn_denoiser_open(&denoiser, &setup, &err), DN_UNSUPPORTED_FORMAT);
    ck_assert_ptr_nonnull(strstr(err.message, misfits[_i].needs));
}
END_TEST

DN_SUITE(nlm_behaviour)
{
    Suite *suite = suite_create("nlm_behaviour");
    TCase *tests = tcase_create("nlm_behaviour");
    tcase_add_loop_test(tests, the_automatic_strength_cleans_every_plane, 0, COUNT(automatic));
    tcase_add_loop_test(tests, no_noise_leaves_the_picture_alone, 0, COUNT(automatic));
    tcase_add_test(tests, detail_with_no_match_is_kept);
    tcase_add_loop_test(tests, two_ways_to_say_a_thing_agree, 0, COUNT(equivalent));
    tcase_add_loop_test(tests, motion_gains_on_a_fast_pan, 0, COUNT(following));
    tcase_add_loop_test(tests, scenes_are_filtered_apart, 0, COUNT(temporal));
    tcase_add_loop_test(tests, a_conflict_is_refused_by_name, 0, COUNT(conflicts));
    tcase_add_loop_test(tests, channels_that_the_video_lacks_are_refused, 0, COUNT(misfits));
    suite_add_tcase(suite, tests);
    return suite;
}
