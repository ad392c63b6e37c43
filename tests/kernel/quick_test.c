/* knn and 3dnr on every back end. */
#include "oracle/quick.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suites.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

/* Ten times what single precision can move a weight or a texture by. */
static const double NEAR_TIE = 1e-4;

static const struct dn_format formats[] = {
    {1, 1, 8, 3, 1, 1, false},     {3, 70, 8, 1, 0, 0, false},   {197, 35, 8, 3, 1, 1, false},
    {65, 133, 10, 3, 1, 0, false}, {121, 26, 8, 3, 0, 0, false}, {50, 33, 16, 3, 0, 0, false},
    {129, 9, 8, 3, 2, 0, false},   {45, 43, 12, 3, 2, 2, false}, {247, 37, 8, 3, 0, 0, true},
    {34, 34, 16, 3, 0, 0, true},   {64, 32, 10, 3, 0, 0, true},  {113, 25, 14, 1, 0, 0, false},
};

static const struct knn_recipe knn_recipes[] = {
    {3, 0.32, 0.32, 0.2, false}, {3, 0.12, 0.2, 0.2, false}, {3, 5, 1e-6, 0, false},
    {1, 0.15, 0.1, 0, false},    {2, 0.1, 0.3, 1, false},    {4, 1e-6, 5, 0.5, false},
    {5, 0.2, 0.15, 0.3, false},
};

static const struct nr3d_recipe nr3d_recipes[] = {
    {1, 0.05, 0.05, 0}, {0.2, 0.0253, 0.0158, 0}, {0, 0, 1, 0},
    {25, 1, 0, 1},      {0.4, 0.02, 0.0274, 2},   {0.6, 0.03, 0.02, 3},
};

static struct clip noisy_clip(struct dn_format format, int count, double sigma, uint32_t seed)
{
    struct clip clip = clip_moving(format, count, 1, 0, seed);
    clip_add_noise(&clip, sigma, seed);
    return clip;
}

static struct clip denoise(int stream, const char *settings, const struct clip *input)
{
    return rig_denoise(rig_stream(stream), &(struct rig_job){.settings = settings, .input = input});
}

/* Where a near tie splits the oracle, wanted takes the outcome that got is nearer to. */
static void settle_ties(struct clip *wanted, const struct clip outcomes[2], const struct clip *got)
{
    int ties = 0, samples = 0;
    for (int n = 0; n < got->count; n++) {
        for (int p = 0; p < got->format.planes; p++) {
            const struct dn_plane *plane = &got->frame[n].plane[p];
            for (int i = 0; i < plane->width * plane->height; i++, samples++) {
                const int a = outcomes[0].frame[n].plane[p].data[i], found = plane->data[i];
                const int b = outcomes[1].frame[n].plane[p].data[i];
                wanted->frame[n].plane[p].data[i] = abs(found - a) <= abs(found - b) ? a : b;
                ties += abs(a - b) > 1;
            }
        }
    }
    ck_assert_msg(ties * 20 <= samples, "%d of %d samples are ties, so little is tested", ties,
                  samples);
}

static void check_every_stream(const char *settings, struct clip *input, struct clip outcomes[2])
{
    struct clip wanted = clip_new(input->format, input->count);
    for (int s = 0; s < rig_stream_count(); s++) {
        char label[512];
        snprintf(label, sizeof label, "%s on %s", settings, rig_stream(s)->device.description);
        struct clip got = denoise(s, settings, input);
        settle_ties(&wanted, outcomes, &got);
        clip_assert_near(&got, &wanted, 1, label);
        clip_free(&got);
    }
    clip_free(&wanted);
    clip_free(&outcomes[0]);
    clip_free(&outcomes[1]);
}

START_TEST(knn_follows_its_definition)
{
    for (int r = 0; r < COUNT(knn_recipes); r++) {
        const struct knn_recipe *recipe = &knn_recipes[r];
        struct clip input = noisy_clip(formats[_i], 1, recipe->noise > 1 ? 150 : 9, _i + r);
        char settings[200];
        snprintf(settings, sizeof settings,
                 "algorithm=knn radius=%d noise=%g chroma_noise=%g lerp=%g", recipe->radius,
                 recipe->noise, recipe->chroma_noise, recipe->lerp);
        check_every_stream(settings, &input,
                           (struct clip[]){oracle_knn(&input, recipe, 1 - NEAR_TIE),
                                           oracle_knn(&input, recipe, 1 + NEAR_TIE)});
        clip_free(&input);
    }
}

/* A GPU's strips are long only when there are more rows than it has room for at once. */
START_TEST(knn_follows_its_definition_in_a_tall_picture)
{
    const struct dn_format format = {3, 12001, 8, 3, 0, 0, _i};
    struct clip input = noisy_clip(format, 1, 9, _i);
    check_every_stream("algorithm=knn noise=0.12 chroma_noise=0.2", &input,
                       (struct clip[]){oracle_knn(&input, &knn_recipes[1], 1 - NEAR_TIE),
                                       oracle_knn(&input, &knn_recipes[1], 1 + NEAR_TIE)});
    clip_free(&input);
}

/* Replaces the oracle's decisions with the colours that stand for them. */
static struct clip painted(struct clip decisions)
{
    static const int yuv[2][3] = {{32, 240, 118}, {63, 102, 240}}, rgb[2][3] = {{0, 0, 1}, {1}};
    const struct dn_format *format = &decisions.format;
    struct clip clip = clip_new(*format, 1);
    const struct dn_plane *luma = &decisions.frame[0].plane[0];
    for (int p = 0; p < format->planes; p++) {
        const struct dn_plane *plane = &clip.frame[0].plane[p];
        for (int i = 0; i < plane->width * plane->height; i++) {
            const int x = i % plane->width << (p ? format->chroma_shift_x : 0);
            const int y = i / plane->width << (p ? format->chroma_shift_y : 0);
            const int smooth = luma->data[y * luma->width + x];
            plane->data[i] = format->rgb || format->planes == 1
                                 ? rgb[smooth][p] * dn_format_peak(format)
                                 : yuv[smooth][p] << (format->depth - 8);
        }
    }
    clip_free(&decisions);
    return clip;
}

START_TEST(knn_paints_smooth_areas_red_and_edges_blue)
{
    const struct knn_recipe recipe = {3, 0.12, 0.12, 0.2, true};
    struct clip input = noisy_clip(formats[_i], 1, 6, _i);
    check_every_stream("algorithm=knn noise=0.12 diagnostic=true", &input,
                       (struct clip[]){painted(oracle_knn(&input, &recipe, 1 - NEAR_TIE)),
                                       painted(oracle_knn(&input, &recipe, 1 + NEAR_TIE))});
    clip_free(&input);
}

START_TEST(nr3d_follows_its_definition)
{
    for (int r = 0; r < COUNT(nr3d_recipes); r++) {
        const struct nr3d_recipe *recipe = &nr3d_recipes[r];
        /* Any change to a picture of one pixel is a cut. */
        const int count = formats[_i].width > 1 ? 4 : 1;
        struct clip input = noisy_clip(formats[_i], count, recipe->gain ? 9 : 0.5, _i + r);
        char settings[200];
        snprintf(settings, sizeof settings,
                 "algorithm=3dnr gain=%g threshold=%g chroma_threshold=%g mode=%s references=%d",
                 recipe->gain, recipe->threshold, recipe->chroma_threshold,
                 recipe->references ? "fir" : "iir", recipe->references ? recipe->references : 3);
        check_every_stream(settings, &input,
                           (struct clip[]){oracle_3dnr(&input, recipe, 1 - NEAR_TIE / 10),
                                           oracle_3dnr(&input, recipe, 1 + NEAR_TIE / 10)});
        clip_free(&input);
    }
}

static const char *const algorithms[] = {"knn", "3dnr", "3dnr mode=fir"};

static struct clip denoise_with(int stream, int algorithm, const char *more,
                                const struct clip *input)
{
    char settings[200];
    snprintf(settings, sizeof settings, "algorithm=%s %s", algorithms[algorithm], more);
    return denoise(stream, settings, input);
}

START_TEST(no_noise_changes_nothing)
{
    for (int f = 0; f < COUNT(formats); f++) {
        struct clip input = noisy_clip(formats[f], 3, 0.4, f);
        for (int s = 0; s < rig_stream_count(); s++) {
            struct clip got = denoise_with(s, _i, s % 2 ? "sigma=0" : "sigma=0.0001", &input);
            clip_assert_near(&got, &input, 0, algorithms[_i]);
            clip_free(&got);
        }
        clip_free(&input);
    }
}

START_TEST(measured_noise_sets_the_strength)
{
    const struct dn_format format = {192, 128, 10, 3, 1, 1, false};
    struct clip clean = clip_moving(format, 5, 1, 0, 3), noisy = noisy_clip(format, 5, 10, 3);
    struct clip got = denoise_with(0, _i, "", &noisy);
    for (int p = 0; p < 3; p++)
        ck_assert_double_gt(clip_psnr(&got, &clean, p, 0, 5),
                            clip_psnr(&noisy, &clean, p, 0, 5) + (p ? 1 : 2));
    clip_free(&got);
    clip_free(&noisy);
    clip_free(&clean);
}

START_TEST(strength_multiplies_the_noise)
{
    static const char *const pairs[][2] = {
        {"algorithm=knn sigma=4 strength=2", "algorithm=knn sigma=8"},
        {"algorithm=knn noise=0.125 chroma_strength=2",
         "algorithm=knn noise=0.125 chroma_noise=0.25"},
        {"algorithm=3dnr sigma=4 strength=2", "algorithm=3dnr sigma=8"},
        {"algorithm=3dnr gain=0.0999 strength=2", "algorithm=3dnr gain=0.3999"},
    };
    struct clip input = noisy_clip(formats[2], 3, 8, 1);
    for (int i = 0; i < COUNT(pairs); i++) {
        struct clip a = denoise(0, pairs[i][0], &input), b = denoise(0, pairs[i][1], &input);
        clip_assert_near(&a, &b, 0, pairs[i][0]);
        clip_free(&a);
        clip_free(&b);
    }
    clip_free(&input);
}

START_TEST(either_group_can_be_left_alone)
{
    struct clip input = noisy_clip(formats[2], 3, 8, 1);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip both = denoise_with(s, _i, "sigma=8", &input);
        struct clip luma = denoise_with(s, _i, "sigma=8 chroma_strength=0", &input);
        struct clip chroma = denoise_with(s, _i, "sigma=8 strength=0 chroma_strength=1", &input);
        for (int p = 0; p < 3; p++) {
            ck_assert_double_eq(clip_psnr(p ? &chroma : &luma, &both, p, 0, 3), 99);
            ck_assert_double_eq(clip_psnr(p ? &luma : &chroma, &input, p, 0, 3), 99);
        }
        clip_free(&both);
        clip_free(&luma);
        clip_free(&chroma);
    }
    clip_free(&input);
}

START_TEST(a_cut_restarts_the_history)
{
    const struct dn_format format = {160, 96, 8, 3, 1, 1, false};
    struct clip first = noisy_clip(format, 6, 4, 1), second = noisy_clip(format, 6, 4, 2);
    struct dn_frame frames[12];
    memcpy(frames, first.frame, 6 * sizeof *frames);
    memcpy(frames + 6, second.frame, 6 * sizeof *frames);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip whole = denoise_with(s, _i, "gain=10", &(struct clip){format, 12, frames});
        struct clip alone = denoise_with(s, _i, "gain=10", &second);
        clip_assert_near(&(struct clip){format, 6, whole.frame + 6}, &alone, 0, algorithms[_i]);
        clip_free(&whole);
        clip_free(&alone);
    }
    clip_free(&first);
    clip_free(&second);
}

DN_SUITE(quick)
{
    Suite *suite = suite_create("quick");
    TCase *tests = tcase_create("quick");
    tcase_add_loop_test(tests, knn_follows_its_definition, 0, COUNT(formats));
    tcase_add_loop_test(tests, knn_follows_its_definition_in_a_tall_picture, 0, 2);
    tcase_add_loop_test(tests, knn_paints_smooth_areas_red_and_edges_blue, 0, COUNT(formats));
    tcase_add_loop_test(tests, nr3d_follows_its_definition, 0, COUNT(formats));
    tcase_add_loop_test(tests, no_noise_changes_nothing, 0, COUNT(algorithms));
    tcase_add_loop_test(tests, measured_noise_sets_the_strength, 0, COUNT(algorithms));
    tcase_add_loop_test(tests, either_group_can_be_left_alone, 0, COUNT(algorithms));
    tcase_add_loop_test(tests, a_cut_restarts_the_history, 1, COUNT(algorithms));
    tcase_add_test(tests, strength_multiplies_the_noise);
    suite_add_tcase(suite, tests);
    return suite;
}
