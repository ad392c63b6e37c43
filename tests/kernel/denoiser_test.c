/* What the denoiser does for every algorithm: strength, grain, fields, scenes and layouts. */
#include <math.h>
#include <stdio.h>

#include "filter/denoiser.h"
#include "filter/filter.h"
#include "kernel/convert.h"
#include "kernel/rig.h"
#include "suites.h"

enum {
    FILTERS = 5
};

static struct clip noisy_clip(struct dn_format format, int count, uint32_t seed)
{
    struct clip clip = clip_moving(format, count, 1, 2, seed);
    clip_add_noise(&clip, 8, seed);
    return clip;
}

/* Each filter gets another back end, the GPU among them. */
static struct clip denoise(int filter, const char *more, struct rig_job *job)
{
    char settings[128];
    snprintf(settings, sizeof settings, "algorithm=%s %s", dn_filters[filter]->name, more);
    job->settings = settings;
    const int streams = rig_stream_count();
    struct clip out = rig_denoise(rig_stream(streams - 1 - filter % streams), job);
    job->settings = NULL;
    return out;
}

START_TEST(strength_0_leaves_those_planes_bit_for_bit)
{
    static const char *const settings[] = {"strength=0", "strength=0 chroma_strength=1",
                                           "chroma_strength=0"};
    ck_assert(dn_filters[FILTERS - 1] && !dn_filters[FILTERS]);
    struct clip in = noisy_clip((struct dn_format){45, 37, 14, 3, 1, 1, false}, 9, 1);
    for (int i = 0; i < 3; i++) {
        struct clip out = denoise(_i, settings[i], &(struct rig_job){.input = &in});
        for (int p = 0; p < 3; p++)
            ck_assert_msg((clip_psnr(&out, &in, p, 0, 9) == 99) == (i != (p ? 1 : 2)),
                          "%s, plane %d", settings[i], p);
        clip_free(&out);
    }
    clip_free(&in);
}
END_TEST

START_TEST(keep_grain_puts_back_its_share)
{
    struct clip in = noisy_clip((struct dn_format){40, 33, 10, 3, 0, 0, _i % 2 == 0}, 5, 2);
    struct clip wanted = denoise(_i, "", &(struct rig_job){.input = &in});
    struct clip got = denoise(_i, "keep_grain=0.25", &(struct rig_job){.input = &in});
    ck_assert_double_lt(clip_psnr(&wanted, &in, 0, 0, 5), 45);
    for (int i = 0; i < 5 * 3 * 40 * 33; i++) {
        uint16_t *sample = &wanted.frame[i % 5].plane[i / 5 % 3].data[i / 15];
        const int source = in.frame[i % 5].plane[i / 5 % 3].data[i / 15];
        *sample = (uint16_t)lround(0.75 * *sample + 0.25 * source);
    }
    clip_assert_near(&got, &wanted, 0, "keep_grain");
    clip_free(&in);
    clip_free(&wanted);
    clip_free(&got);
}
END_TEST

/* A field whose chroma lacks a row repeats its last one. */
static struct clip field_of(const struct clip *clip, int field)
{
    struct dn_format format = clip->format;
    format.height = (format.height + 1 - field) / 2;
    struct clip out = clip_new(format, clip->count);
    for (int i = 0; i < clip->count * 3; i++) {
        const struct dn_plane *from = &clip->frame[i / 3].plane[i % 3],
                              *to = &out.frame[i / 3].plane[i % 3];
        for (int y = 0; y < to->height; y++)
            memcpy(dn_row(to, y),
                   dn_row(from, 2 * y + field - (2 * y + field < from->height ? 0 : 2)),
                   to->width * sizeof(uint16_t));
    }
    return out;
}

START_TEST(each_field_is_filtered_as_a_clip_of_its_own)
{
    static const int heights[FILTERS] = {54, 48, 49, 50, 51};
    struct clip in = noisy_clip((struct dn_format){50, heights[_i], 8, 3, 1, 1, false}, 10, 3);
    struct clip out = denoise(_i, "", &(struct rig_job){.input = &in, .interlaced = true});
    for (int field = 0; field < 2; field++) {
        struct clip alone = field_of(&in, field), got = field_of(&out, field);
        struct clip wanted = denoise(_i, "", &(struct rig_job){.input = &alone});
        for (int i = 0; i < 10 * 3; i++)
            got.frame[i / 3].plane[i % 3].height = (in.frame->plane[i % 3].height + 1 - field) / 2;
        clip_assert_near(&got, &wanted, 0, "field");
        clip_free(&alone);
        clip_free(&got);
        clip_free(&wanted);
    }
    clip_free(&in);
    clip_free(&out);
}
END_TEST

START_TEST(cuts_are_found_and_pans_are_not_cuts)
{
    const struct dn_format format = {320, 180, 8, 1, 0, 0, false};
    struct clip shots[] = {clip_moving(format, 6, 0, 0, 1), clip_moving(format, 9, 17, -6, 2),
                           clip_moving(format, 1, 0, 0, 3), clip_moving(format, 7, -3, 1, 4)};
    struct dn_frame frames[23];
    struct clip all = {format, 0, frames};
    for (int i = 0; i < 4; all.count += shots[i++].count)
        memcpy(frames + all.count, shots[i].frame, shots[i].count * sizeof *frames);
    clip_add_noise(&all, 12, 9);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct rig_job job = {.settings = "algorithm=knn", .input = &all};
        struct clip out = rig_denoise(rig_stream(s), &job);
        ck_assert_int_eq(job.scenes, 4);
        ck_assert_double_eq_tol(job.sigma[0], 12, 0.7);
        clip_free(&out);
    }
    for (int i = 0; i < 4; i++)
        clip_free(&shots[i]);
}
END_TEST

START_TEST(noise_that_creeps_up_is_followed)
{
    const struct dn_format format = {128, 96, 8, 1, 0, 0, false};
    struct clip clean = clip_moving(format, 120, 1, 0, 1), in = clip_moving(format, 120, 1, 0, 1);
    for (int n = 0; n < 120; n++)
        clip_add_noise(&(struct clip){format, 1, &in.frame[n]}, 3 + n / 10.0, n << 20);
    struct rig_job job = {.settings = "preset=fast", .input = &in};
    struct clip out = rig_denoise(rig_stream(0), &job);
    ck_assert_int_eq(job.scenes, 1);
    for (int n = 0; n < 120; n += 10)
        ck_assert_double_gt(clip_psnr(&out, &clean, 0, n, 10) - clip_psnr(&in, &clean, 0, n, 10),
                            6);
    clip_free(&clean);
    clip_free(&in);
    clip_free(&out);
}
END_TEST

/* Sample bytes, step, shift, big-endian, and the first sample's place. */
static const int layouts[][5] = {{1, 1, 0, 0, 0}, {1, 1, 0, 0, 3}, {1, 2, 0, 0, 1},
                                 {1, 3, 0, 0, 2}, {2, 2, 0, 0, 0}, {2, 2, 0, 1, 0},
                                 {2, 4, 6, 0, 2}, {2, 8, 0, 1, 4}};

START_TEST(any_layout_is_read_and_written_and_nothing_beside_it)
{
    enum {
        WIDTH = 29,
        HEIGHT = 3,
        STRIDE = 256,
        BYTES = HEIGHT * STRIDE
    };
    const int *layout = layouts[_i], peak = layout[0] == 1 ? 255 : 1023;
    for (int s = 0; s < rig_stream_count(); s++) {
        struct dn_stream *stream = rig_stream(s);
        struct dn_arena arena = {.stream = stream};
        uint8_t *bytes = dn_arena_pinned(&arena, BYTES), wanted[BYTES];
        uint16_t codes[HEIGHT][DN_ROW_ALIGN_PX];
        memset(wanted, 0xa5, BYTES);
        for (int i = 0; i < WIDTH * HEIGHT; i++) {
            uint8_t *at = wanted + i / WIDTH * STRIDE + i % WIDTH * layout[1] + layout[4];
            for (int b = 0; b < layout[0]; b++)
                at[layout[3] ? 1 - b : b] = (uint8_t)((i * 37 & peak) << layout[2] >> 8 * b);
        }
        const struct dn_image image = {
            {{bytes + layout[4], STRIDE, layout[1], layout[0], layout[2], layout[3]}}};
        const struct dn_frame frame = {{dn_arena_plane(&arena, WIDTH, HEIGHT)}};
        memcpy(bytes, wanted, BYTES);
        DN_RUN(stream, unpack, (&(struct dn_unpack_args){image, frame, 1, peak}));
        rig_download(stream, codes, frame.plane[0].data, sizeof codes);
        for (int i = 0; i < WIDTH * HEIGHT; i++)
            ck_assert_int_eq(codes[i / WIDTH][i % WIDTH], i * 37 & peak);
        memset(bytes, 0xa5, BYTES);
        DN_RUN(stream, pack, (&(struct dn_pack_args){frame, frame, {0}, image, 1}));
        ck_assert_int_eq(dn_stream_wait(stream, &(struct dn_error){0}), DN_OK);
        ck_assert_mem_eq(bytes, wanted, BYTES);
        dn_arena_free(&arena);
    }
}
END_TEST

START_TEST(a_4k_stream_needs_under_3_gb)
{
    struct dn_denoise denoise = rig_settings("");
    denoise.preset = _i;
    const struct dn_denoiser_setup setup = {
        rig_stream(rig_stream_count() - 1), &denoise, {3840, 2160, 10, 3, 1, 1, false}, false};
    size_t bytes;
    ck_assert_int_eq(dn_denoiser_measure(&setup, &bytes, &(struct dn_error){0}), DN_OK);
    ck_assert_uint_gt(bytes, 500000000);
    ck_assert_uint_lt(bytes, 3000000000);
}
END_TEST

DN_SUITE(denoiser)
{
    Suite *suite = suite_create("denoiser");
    TCase *tests = tcase_create("denoiser");
    tcase_add_loop_test(tests, strength_0_leaves_those_planes_bit_for_bit, 0, FILTERS);
    tcase_add_loop_test(tests, keep_grain_puts_back_its_share, 0, FILTERS);
    tcase_add_loop_test(tests, each_field_is_filtered_as_a_clip_of_its_own, 0, FILTERS);
    tcase_add_test(tests, cuts_are_found_and_pans_are_not_cuts);
    tcase_add_test(tests, noise_that_creeps_up_is_followed);
    tcase_add_loop_test(tests, any_layout_is_read_and_written_and_nothing_beside_it, 0,
                        sizeof layouts / sizeof *layouts);
    tcase_add_loop_test(tests, a_4k_stream_needs_under_3_gb, DN_PRESET_FAST, DN_PRESET_BEST + 1);
    suite_add_tcase(suite, tests);
    return suite;
}
