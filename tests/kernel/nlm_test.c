/* nlmeans and fastnlm against their oracles and OpenCV's own results, on every back end. */
#include "oracle/nlm.h"

#include <libavutil/crc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/guide.h"
#include "suites.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
// clang-format off
#define GREY(w, h, depth) {w, h, depth, 1, 0, 0, false}
#define YUV420(w, h, depth) {w, h, depth, 3, 1, 1, false}
#define YUV422(w, h, depth) {w, h, depth, 3, 1, 0, false}
#define YUV444(w, h, depth) {w, h, depth, 3, 0, 0, false}
#define RGB(w, h, depth) {w, h, depth, 3, 0, 0, true}
// clang-format on

/* Noise so strong that nearly every sample is black or white. */
enum {
    SATURATED = 2000
};

static struct clip noisy_clip(struct dn_format format, int count, double sigma, uint32_t seed)
{
    struct clip clip = clip_moving(format, count, 1, 0, 1);
    clip_add_noise(&clip, sigma, seed);
    return clip;
}

static int samples_of(const struct clip *clip, int p)
{
    return clip->frame[0].plane[p].width * clip->frame[0].plane[p].height;
}

/* Fails unless got lies between the two outcomes, give or take tolerance. */
static void assert_between(const struct clip *got, const struct clip outcomes[2], int tolerance,
                           const char *label)
{
    struct clip nearest = clip_new(got->format, got->count);
    int doubtful = 0, samples = 0;
    for (int n = 0; n < got->count; n++)
        for (int p = 0; p < got->format.planes; p++)
            for (int i = 0; i < samples_of(got, p); i++, samples++) {
                const int a = outcomes[0].frame[n].plane[p].data[i];
                const int b = outcomes[1].frame[n].plane[p].data[i];
                nearest.frame[n].plane[p].data[i] =
                    dn_clamp(got->frame[n].plane[p].data[i], dn_min(a, b), dn_max(a, b));
                doubtful += abs(a - b) > 1 << (got->format.depth - 8);
            }
    ck_assert_msg(doubtful * 50 <= samples, "%s: %d of %d samples are in doubt", label, doubtful,
                  samples);
    clip_assert_near(got, &nearest, tolerance, label);
    clip_free(&nearest);
}

static void check_every_stream(struct rig_job job, const struct clip outcomes[2], int tolerance)
{
    for (int s = 0; s < rig_stream_count(); s++) {
        char label[768];
        snprintf(label, sizeof label, "%s on %s", job.settings, rig_stream(s)->device.description);
        struct clip got = rig_denoise(rig_stream(s), &job),
                    again = rig_denoise(rig_stream(s), &job);
        ck_assert_int_le(job.scenes, 1);
        assert_between(&got, outcomes, tolerance, label);
        clip_assert_near(&again, &got, 0, label);
        clip_free(&got);
        clip_free(&again);
    }
}

/* The groups of planes that a format has, or that channels picks. Returns how many. */
static int groups_of(const struct dn_format *format, const char *channels,
                     struct oracle_planes groups[2])
{
    int count = 0;
    if (format->rgb || !strcmp(channels, "yuv")) {
        groups[count++] = (struct oracle_planes){0, 3};
        return count;
    }
    if (strcmp(channels, "chroma") != 0)
        groups[count++] = (struct oracle_planes){0, 1};
    if (strcmp(channels, "luma") != 0 && format->planes == 3)
        groups[count++] = (struct oracle_planes){1, 2};
    return count;
}

static const struct nlmeans_case {
    struct dn_format format;
    int frames;
    double sigma;
    struct nlmeans_recipe recipe;
    const char *channels;
    double chroma_h, sigma_s, sigma_r;
    bool reference;
} nlmeans_cases[] = {
    {YUV420(1, 1, 8), 1, 6, {1, 2, 4, 6, 1, 0}, .channels = "auto"},
    {YUV420(243, 67, 8), 1, 6, {0, 2, 4, 6, 1, 0}, .channels = "auto"},
    {YUV420(67, 35, 8), 3, 8, {1, 2, 4, 1.2, 1, 0}, .channels = "luma+chroma", .chroma_h = 9},
    {YUV420(67, 35, 10), 3, 8, {1, 2, 4, 7, 1, 0}, .channels = "auto"},
    {YUV420(41, 23, 10), 2, 8, {1, 2, 4, 1.2, 1, 0}, .channels = "auto"},
    {YUV420(41, 23, 10), 2, 0.3, {1, 2, 4, 0.3, 1, 0}, .channels = "auto"},
    {YUV422(66, 34, 12), 1, 10, {0, 7, 3, 9, 1, 0}, .channels = "auto"},
    {YUV420(66, 34, 16), 2, 3, {1, 2, 2, 2.1, 1, 0}, .channels = "auto"},
    {YUV420(66, 34, 16), 1, 0.2, {0, 2, 4, 0.2, 1, 0}, .channels = "auto"},
    {YUV444(131, 34, 8), 1, 10, {0, 8, 2, 9, 1, 0}, .channels = "yuv"},
    {YUV444(33, 33, 8), 2, 10, {1, 1, 2, 9, 0, 0}, .channels = "yuv"},
    {YUV444(19, 9, 16), 2, 10, {1, 4, 3, 12, 1000, 0}, .channels = "yuv"},
    {YUV420(37, 18, 8), 2, 5, {1, 3, 1, 5, 0.4, 0}, .channels = "luma"},
    {YUV420(37, 18, 16), 2, 5, {1, 8, 0, 5, 2, 0}, .channels = "chroma"},
    {GREY(3, 70, 8), 9, 5, {8, 1, 1, 5, 1, 0}, .channels = "auto"},
    {GREY(245, 2, 14), 3, 5, {2, 0, 2, 5, 1, 0}, .channels = "luma"},
    {GREY(9, 9, 8), 1, 5, {0, 0, 0, 5, 1, 0}, .channels = "auto"},
    {GREY(3, 2, 8), 1, 20, {8, 8, 16, 20, 1, 0}, .channels = "auto"},
    {YUV420(70, 36, 8), 1, 12, {0, 1, 16, 12, 1, 0}, .channels = "auto"},
    {YUV420(70, 20, 10), 1, 12, {0, 2, 5, 12, 1, 0}, .channels = "auto"},
    {RGB(21, 17, 8), 1, 12, {0, 2, 8, 12, 1, 0}, .channels = "rgb"},
    {RGB(18, 5, 16), 1, 12, {0, 4, 9, 12, 1, 0}, .channels = "auto"},
    {RGB(35, 33, 10), 2, 12, {1, 2, 2, 12, 1, 0}, .channels = "auto"},
    {YUV420(40, 24, 8), 1, 80, {0, 2, 4, 12, 1, 0}, .channels = "auto"},
    {YUV420(40, 24, 16), 1, 80, {0, 3, 2, 30, 0, 0}, .channels = "auto"},
    {YUV420(40, 24, 8), 1, SATURATED, {0, 2, 4, 255, 1, 0}, .channels = "auto"},
    {YUV444(20, 12, 16), 1, SATURATED, {0, 1, 16, 255, 1, 0}, .channels = "yuv"},
    {YUV420(40, 24, 8), 2, 5, {1, 2, 1, 1e-9, 1, 0}, .channels = "auto"},
    {YUV420(40, 24, 8), 2, 6, {1, 2, 2, 12, 1, 1}, .channels = "auto"},
    {YUV420(40, 24, 10), 2, 6, {1, 2, 2, 14, 1, 2}, .channels = "auto"},
    {RGB(40, 24, 8), 2, 6, {1, 2, 2, 20, 1, 3}, .channels = "auto"},
    {YUV420(67, 35, 8), 4, 6, {1, 2, 2, 3, 1, 0}, .channels = "auto", .reference = true},
    {YUV420(45, 35, 8), 4, 6, {1, 2, 3, 3, 1, 0}, "auto", .sigma_s = 3, .sigma_r = 0.02},
    {GREY(243, 5, 16), 1, 6, {0, 2, 2, 3, 1, 0}, "auto", .sigma_s = 0.1, .sigma_r = 1},
    {RGB(34, 9, 10), 1, 6, {0, 2, 2, 3, 1, 0}, "auto", .sigma_s = 8, .sigma_r = 0.1},
};

static void describe_nlmeans(char *words, size_t size, const struct nlmeans_case *c)
{
    static const char *const modes[] = {"exponential", "linear", "square", "eighth_power"};
    const struct nlmeans_recipe *r = &c->recipe;
    int used =
        snprintf(words, size,
                 "algorithm=nlmeans temporal_radius=%d search_radius=%d patch_radius=%d h=%g "
                 "self_weight=%g weight_mode=%s channels=%s",
                 r->temporal_radius, r->search_radius, r->patch_radius, r->h, r->self_weight,
                 modes[r->weight_mode], c->channels);
    if (c->chroma_h)
        used += snprintf(words + used, size - used, " chroma_h=%g", c->chroma_h);
    if (c->reference)
        used += snprintf(words + used, size - used, " reference=guide");
    if (c->sigma_s)
        snprintf(words + used, size - used,
                 " prefilter=bilateral prefilter_sigma_s=%g prefilter_sigma_r=%g", c->sigma_s,
                 c->sigma_r);
}

static void check_nlmeans(const struct nlmeans_case *c, uint32_t seed)
{
    struct dn_format guide_format = c->format;
    guide_format.depth = c->sigma_s ? dn_max(c->format.depth, 12) : c->format.depth;
    struct clip input = noisy_clip(c->format, c->frames, c->sigma, seed);
    struct clip guide = noisy_clip(guide_format, c->frames, 2, 99);
    struct clip outcomes[] = {noisy_clip(c->format, c->frames, c->sigma, seed),
                              noisy_clip(c->format, c->frames, c->sigma, seed)};
    const bool whole_distances = guide_format.depth == 8 && !c->format.rgb;
    struct oracle_planes groups[2];
    for (int g = groups_of(&c->format, c->channels, groups); g--;) {
        struct nlmeans_recipe recipe = c->recipe;
        recipe.h = groups[g].first && c->chroma_h ? c->chroma_h : recipe.h;
        if (c->sigma_s)
            oracle_bilateral(&input, groups[g], c->sigma_s, c->sigma_r, &guide);
        oracle_nlmeans(&input, c->sigma_s || c->reference ? &guide : &input, groups[g], &recipe,
                       whole_distances ? 1e-6 : 5e-4, outcomes);
    }
    char words[512];
    describe_nlmeans(words, sizeof words, c);
    check_every_stream((struct rig_job){words, &input, .reference = c->reference ? &guide : NULL},
                       outcomes, 1 << (c->format.depth - 8));
    clip_free(&input);
    clip_free(&guide);
    clip_free(&outcomes[0]);
    clip_free(&outcomes[1]);
}

START_TEST(nlmeans_matches_its_oracle)
{
    check_nlmeans(&nlmeans_cases[_i], _i);
}
END_TEST

static const struct fastnlm_case {
    struct dn_format format;
    int frames;
    double sigma;
    struct fastnlm_recipe recipe;
} fastnlm_cases[] = {
    {YUV420(1, 1, 8), 1, 6, {7, 21, 1, false, {10, 10, 10}}},
    {YUV420(3, 2, 8), 1, 6, {7, 21, 1, false, {10, 10, 10}}},
    {YUV420(67, 35, 8), 1, 10, {7, 21, 1, false, {10, 8, 8}}},
    {YUV420(243, 67, 8), 1, 10, {2, 4, 1, false, {10, 7, 12}}},
    {RGB(35, 33, 8), 1, 10, {5, 9, 1, false, {12, 12, 12}}},
    {RGB(20, 9, 8), 1, 10, {3, 7, 1, true, {4, 20, 4}}},
    {YUV420(20, 12, 8), 6, 10, {3, 5, 5, false, {10, 10, 10}}},
    {GREY(32, 16, 8), 17, 10, {1, 3, 17, true, {10}}},
    {GREY(40, 20, 8), 1, 1, {7, 7, 1, false, {0}}},
    {GREY(9, 9, 8), 1, 10, {1, 1, 1, false, {10}}},
    {YUV420(30, 10, 8), 1, 10, {3, 65, 1, false, {10, 10, 10}}},
    {YUV420(36, 18, 8), 1, 40, {7, 11, 1, false, {35, 22, 22}}},
    {YUV420(36, 18, 8), 1, SATURATED, {7, 11, 1, false, {150, 30, 30}}},
    {YUV420(34, 18, 8), 1, 10, {9, 5, 1, false, {10, 10, 10}}},
    {YUV420(34, 18, 8), 1, 10, {17, 5, 1, true, {10, 10, 10}}},
    {RGB(18, 9, 8), 1, 10, {11, 5, 1, false, {10, 10, 10}}},
    {YUV420(20, 8, 8), 1, 10, {19, 3, 1, false, {10, 10, 10}}},
    {RGB(18, 9, 8), 1, SATURATED, {31, 5, 1, false, {120, 120, 120}}},
    {RGB(18, 9, 16), 1, SATURATED, {31, 3, 1, true, {65535, 40000, 65535}}},
    {YUV420(36, 18, 16), 3, 10, {7, 7, 3, true, {2570, 3000, 3000}}},
    {YUV422(36, 18, 10), 1, 10, {5, 11, 1, true, {40, 40, 40}}},
    {YUV420(36, 18, 10), 1, 10, {7, 21, 1, false, {40, 40, 40}}},
    {YUV420(36, 18, 10), 1, 0.5, {7, 11, 1, false, {2, 2, 2}}},
    {RGB(20, 18, 16), 1, 10, {7, 21, 1, false, {2570, 2570, 2570}}},
};

static void check_fastnlm(const struct fastnlm_case *c, uint32_t seed)
{
    const struct fastnlm_recipe *r = &c->recipe;
    struct clip input = noisy_clip(c->format, c->frames, c->sigma, seed);
    struct clip wanted = clip_new(c->format, c->frames);
    struct oracle_planes groups[2];
    for (int g = groups_of(&c->format, "auto", groups); g--;)
        oracle_fastnlm(&input, groups[g], r, &wanted);
    char words[512];
    snprintf(words, sizeof words,
             "algorithm=fastnlm template_size=%d search_size=%d temporal_size=%d norm=%s h=%g "
             "second_h=%g third_h=%g",
             r->template_size, r->search_size, r->temporal_size, r->l1 ? "l1" : "l2", r->h[0],
             r->h[1], r->h[2]);
    const bool in_opencv = r->l1 || c->format.depth == 8;
    check_every_stream((struct rig_job){words, .input = &input}, (struct clip[]){wanted, wanted},
                       in_opencv ? 0 : 1 << (c->format.depth - 8));
    clip_free(&input);
    clip_free(&wanted);
}

START_TEST(fastnlm_matches_its_oracle)
{
    check_fastnlm(&fastnlm_cases[_i], _i);
}
END_TEST

static int pick(uint32_t *seed, int low, int high)
{
    return low + (int)(rig_random(seed) % (high - low + 1));
}

START_TEST(random_settings_match_the_oracles)
{
    static const int depths[] = {8, 8, 8, 10, 12, 16};
    uint32_t seed = 1000 + _i;
    struct dn_format format = {.depth = depths[pick(&seed, 0, COUNT(depths) - 1)], .planes = 3};
    format.width = pick(&seed, 8, 80);
    format.height = pick(&seed, 3, 1200 / format.width);
    format.rgb = !pick(&seed, 0, 3);
    format.chroma_shift_x = format.rgb ? 0 : pick(&seed, 0, 2);
    format.chroma_shift_y = dn_min(pick(&seed, 0, 1), format.chroma_shift_x);
    const int patch = pick(&seed, 0, 5), search = pick(&seed, 1, 9 - patch),
              sigma = pick(&seed, 1, 30);
    const double h = sigma * pick(&seed, 6, 20) / 10.0;
    const struct nlmeans_recipe recipe = {search < 3, dn_min(search, 8), patch,
                                          h,          pick(&seed, 0, 2), 0};
    check_nlmeans(&(struct nlmeans_case){format, 1, sigma, recipe, .channels = "auto"}, seed);
    const float codes = (float)(ceil(h) * (1 << (format.depth - 8)));
    const struct fastnlm_recipe fast = {
        2 * patch + 1, 2 * search + 1, 1, _i % 3 == 0, {codes, codes, codes}};
    check_fastnlm(&(struct fastnlm_case){format, 1, sigma, fast}, seed);
}
END_TEST

/* What OpenCV 4.6 makes of the picture in vector_sample(): CRC-32 of the interleaved channels. */
static const struct vector {
    const char *settings;
    struct dn_format format;
    int first_plane, frames;
    uint32_t crc;
} vectors[] = {
    {"h=10", GREY(48, 32, 8), 0, 1, 0xb8cacb3f},
    {"h=10 norm=l1", GREY(48, 32, 8), 0, 1, 0x0841b00a},
    {"h=1 chroma_h=6 template_size=5 search_size=11", YUV444(48, 32, 8), 1, 1, 0x6a3be4fa},
    {"h=4 second_h=6 third_h=8 template_size=3 search_size=7", RGB(48, 32, 8), 0, 1, 0xbbf334ea},
    {"h=10 norm=l1", RGB(48, 32, 8), 0, 1, 0x552d3fdf},
    {"h=2570 norm=l1", GREY(48, 32, 16), 0, 1, 0x82155868},
    {"h=6 template_size=5 search_size=11 temporal_size=3", GREY(48, 32, 8), 0, 3, 0xa5156c10},
};

static int vector_sample(int frame, int pixel, int channel, int channels)
{
    const int x = pixel % 48, y = pixel / 48;
    const uint32_t n = (frame * 48 * 32 + pixel) * channels + channel;
    return 40 + 2 * x + y + 50 * ((x / 12 + y / 10) % 2) + 10 * channel +
           (int)((2654435761U * n * n + 40503 * n) >> 28);
}

START_TEST(fastnlm_gives_opencvs_checksums)
{
    const struct vector *v = &vectors[_i];
    const int channels = v->format.planes - v->first_plane, bytes = v->format.depth / 8;
    struct clip input = clip_new(v->format, v->frames);
    for (int i = 0; i < v->frames * 48 * 32; i++)
        for (int c = 0; c < channels; c++)
            input.frame[i / (48 * 32)].plane[v->first_plane + c].data[i % (48 * 32)] =
                vector_sample(i / (48 * 32), i % (48 * 32), c, channels) * (bytes > 1 ? 257 : 1);
    char words[256];
    snprintf(words, sizeof words, "algorithm=fastnlm %s", v->settings);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip got = rig_denoise(rig_stream(s), &(struct rig_job){words, .input = &input});
        uint32_t crc = UINT32_MAX;
        for (int i = 0; i < 48 * 32 * channels; i++) {
            const int code =
                got.frame[v->frames / 2].plane[v->first_plane + i % channels].data[i / channels];
            crc = av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), crc,
                         (uint8_t[]){(uint8_t)code, (uint8_t)(code >> 8)}, bytes);
        }
        ck_assert_msg(~crc == v->crc, "%s on %s: %08x", words, rig_stream(s)->device.description,
                      ~crc);
        clip_free(&got);
    }
    clip_free(&input);
}
END_TEST

static const struct warp_case {
    int width, height, block, overlap, shift;
} warp_cases[] = {
    {1, 1, 16, 8, 0},   {245, 35, 16, 8, 0}, {123, 35, 16, 8, 1}, {50, 34, 4, 0, 0},
    {30, 9, 6, 0, 2},   {40, 37, 32, 5, 1},  {9, 7, 32, 31, 0},   {241, 3, 4, 3, 2},
    {70, 40, 12, 7, 0}, {70, 40, 32, 16, 0},
};

static void warp_on(struct dn_stream *stream, const struct warp_case *c, struct dn_field field,
                    const struct dn_plane *input, const struct dn_plane *out)
{
    struct dn_arena arena = {.stream = stream};
    const struct dn_plane from = rig_upload(&arena, input);
    const struct dn_plane to = dn_arena_plane(&arena, c->width, c->height);
    const size_t bytes = sizeof *field.data * field.columns * field.rows;
    void *vectors_there = dn_arena_device(&arena, bytes);
    stream->device.backend->copy(
        stream, &(struct dn_copy){vectors_there, field.data, bytes, bytes, bytes, 1});
    field.data = vectors_there;
    const struct dn_warp_axis axis = {field.step, c->overlap, c->shift};
    const struct dn_warp_args args = {{field},  {{from.data}}, {{to.data}},  1,    1,
                                      c->width, c->height,     to.stride_px, axis, axis};
    DN_RUN(stream, warp, &args);
    for (int y = 0; y < c->height; y++)
        rig_download(stream, dn_row(out, y), dn_row(&to, y), c->width * sizeof *to.data);
    dn_arena_free(&arena);
}

START_TEST(warp_blends_blocks_with_a_raised_cosine)
{
    const struct warp_case *c = &warp_cases[_i];
    const struct dn_format format = GREY(c->width, c->height, 12);
    struct clip input = noisy_clip(format, 1, 60, _i), wanted = clip_new(format, 1);
    struct clip got = clip_new(format, 1);
    const int step = c->block - c->overlap;
    struct dn_field field = {NULL, dn_div_up(c->width << c->shift, step),
                             dn_div_up(c->height << c->shift, step), step};
    field.data = calloc((size_t)field.columns * field.rows, sizeof *field.data);
    uint32_t seed = _i;
    for (int i = 0; i < field.columns * field.rows; i++) {
        field.data[i].x = (int16_t)(((int)(rig_random(&seed) % 81) - 40) * (1 << c->shift));
        field.data[i].y = (int16_t)(((int)(rig_random(&seed) % 21) - 10) * (1 << c->shift));
    }
    oracle_warp(input.frame->plane, &field, c->overlap, c->shift, wanted.frame->plane);
    for (int s = 0; s < rig_stream_count(); s++) {
        warp_on(rig_stream(s), c, field, input.frame->plane, got.frame->plane);
        clip_assert_near(&got, &wanted, 1, rig_stream(s)->device.description);
    }
    free(field.data);
    clip_free(&input);
    clip_free(&wanted);
    clip_free(&got);
}
END_TEST

DN_SUITE(nlm)
{
    Suite *suite = suite_create("nlm");
    TCase *tests = tcase_create("nlm");
    tcase_add_loop_test(tests, nlmeans_matches_its_oracle, 0, COUNT(nlmeans_cases));
    tcase_add_loop_test(tests, fastnlm_matches_its_oracle, 0, COUNT(fastnlm_cases));
    tcase_add_loop_test(tests, random_settings_match_the_oracles, 0, 16);
    tcase_add_loop_test(tests, fastnlm_gives_opencvs_checksums, 0, COUNT(vectors));
    tcase_add_loop_test(tests, warp_blends_blocks_with_a_raised_cosine, 0, COUNT(warp_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
