/* collab's two kernels against the oracle, with random tracks and a random noise profile. */
#include <math.h>

#include "filter/collab_rules.h"
#include "kernel/rig.h"
#include "oracle/collab.h"
#include "suites.h"

static const struct shape {
    struct dn_format format;
    int step, offset;
} shapes[] = {
    {{1, 1, 8, 3, 1, 1, false}, 6, 0},     {{8, 6, 8, 3, 1, 1, false}, 3, 2},
    {{9, 41, 10, 3, 1, 0, false}, 8, 7},   {{75, 19, 12, 3, 2, 0, false}, 6, 4},
    {{137, 37, 16, 1, 0, 0, false}, 8, 0}, {{23, 17, 8, 3, 0, 0, false}, 2, 1},
};

struct trial {
    struct shape shape;
    bool piloted;
    struct clip noisy, pilot;
    struct dn_vector vectors[DN_MEMBERS][128];
    struct dn_field tracks[DN_MEMBERS];
    struct dn_profile profile;
    struct dn_rule rule;
};

static void make_trial(struct trial *trial, uint32_t seed)
{
    struct dn_format format = trial->shape.format;
    trial->noisy = clip_moving(format, DN_MEMBERS, 1, 0, seed);
    clip_add_noise(&trial->noisy, 12, seed);
    format.depth = 16;
    trial->pilot = clip_moving(format, DN_MEMBERS, 1, 0, seed);
    for (int t = 0; t < DN_MEMBERS; t++) {
        trial->tracks[t] = (struct dn_field){trial->vectors[t], dn_div_up(format.width, 8),
                                             dn_div_up(format.height, 8), 8};
        for (int i = 0; i < 128; i++)
            trial->vectors[t][i] =
                (struct dn_vector){(int16_t)(t + rig_random(&seed) % 3 - 1),
                                   (int16_t)(i % 7 ? 0 : rig_random(&seed) % 81 - 40)};
    }
    for (int i = 0; i < 64; i++) {
        trial->profile.spectrum[i] = 0.5f + (float)(rig_random(&seed) % 100) / 100;
        trial->profile.level[i] = 400 - 6 * (float)i;
    }
    dn_rule_between(&dn_collab_rules[trial->piloted], 0.25f, &trial->rule);
}

static struct clip expect(const struct trial *trial)
{
    const struct dn_format *format = &trial->shape.format;
    struct clip wanted = clip_new(*format, DN_MEMBERS);
    for (int p = 0; p < format->planes; p++) {
        struct oracle_collab pass = {.luma = trial->noisy.frame[0].plane[0],
                                     .chroma = p > 0,
                                     .shift_x = p ? format->chroma_shift_x : 0,
                                     .shift_y = p ? format->chroma_shift_y : 0,
                                     .depth = format->depth,
                                     .step = trial->shape.step,
                                     .offset_x = trial->shape.offset,
                                     .offset_y = trial->shape.offset / 2,
                                     .profile = &trial->profile,
                                     .rule = &trial->rule};
        struct dn_plane out[DN_MEMBERS];
        for (int t = 0; t < DN_MEMBERS; t++) {
            pass.noisy[t] = trial->noisy.frame[t].plane[p];
            pass.pilot[t] = trial->piloted ? trial->pilot.frame[t].plane[p] : (struct dn_plane){0};
            pass.tracks[t] = trial->tracks[t];
            out[t] = wanted.frame[t].plane[p];
        }
        oracle_collab(&pass, out);
    }
    return wanted;
}

static uint32_t *new_sums(struct dn_arena *arena, const struct dn_plane *plane)
{
    return dn_arena_device(arena, sizeof(uint32_t) * plane->stride_px * dn_max(plane->height, 8));
}

static void upload_plane(struct dn_arena *arena, const struct trial *trial, int p,
                         struct dn_groups_args *args, struct dn_finish_args finish[DN_MEMBERS])
{
    struct dn_group_plane *plane = &args->planes[p];
    for (int t = 0; t < DN_MEMBERS; t++) {
        plane->shape = finish[t].noisy.plane[p] =
            rig_upload(arena, &trial->noisy.frame[t].plane[p]);
        plane->noisy[t] = plane->shape.data;
        plane->pilot[t] =
            trial->piloted ? rig_upload(arena, &trial->pilot.frame[t].plane[p]).data : NULL;
        plane->sums[t] = finish[t].sums[p] =
            (struct dn_sums){new_sums(arena, &plane->shape), new_sums(arena, &plane->shape)};
        finish[t].stale[p] = new_sums(arena, &plane->shape);
    }
    plane->shift_x = p ? trial->shape.format.chroma_shift_x : 0;
    plane->shift_y = p ? trial->shape.format.chroma_shift_y : 0;
    plane->columns = dn_grid_lines(plane->shape.width, args->step, args->offset_x);
    plane->rows = dn_grid_lines(plane->shape.height, args->step, args->offset_y);
    plane->profile = trial->profile;
    plane->rule = trial->rule;
}

static struct clip run_kernels(struct dn_stream *stream, const struct trial *trial)
{
    const struct dn_format *format = &trial->shape.format;
    struct dn_arena arena = {.stream = stream};
    struct dn_groups_args args = {.step = trial->shape.step,
                                  .offset_x = trial->shape.offset,
                                  .offset_y = trial->shape.offset / 2,
                                  .to_8_bits = ldexpf(1, 8 - format->depth)};
    struct dn_finish_args finish[DN_MEMBERS];
    for (int t = 0; t < DN_MEMBERS; t++) {
        finish[t] = (struct dn_finish_args){.out = dn_arena_frame(&arena, format),
                                            .planes = format->planes,
                                            .depth = format->depth};
        args.tracks[t] = trial->tracks[t];
        args.tracks[t].data = memcpy(dn_arena_pinned(&arena, sizeof trial->vectors[t]),
                                     trial->vectors[t], sizeof trial->vectors[t]);
    }
    for (int p = 0; p < format->planes; p++)
        upload_plane(&arena, trial, p, &args, finish);
    args.luma = finish[0].noisy.plane[0];
    DN_RUN(stream, groups, &args);
    struct clip got = clip_new(*format, DN_MEMBERS);
    for (int t = 0; t < DN_MEMBERS; t++) {
        DN_RUN(stream, finish, &finish[t]);
        rig_copy_frame(stream, &got.frame[t], &finish[t].out);
    }
    dn_arena_free(&arena);
    return got;
}

START_TEST(every_back_end_is_within_a_code_of_the_oracle)
{
    struct trial trial = {.shape = shapes[_i / 2], .piloted = _i % 2};
    make_trial(&trial, _i + 1);
    struct clip wanted = expect(&trial);
    for (int s = 0; s < rig_stream_count(); s++) {
        struct clip got = run_kernels(rig_stream(s), &trial);
        /* At more than 8 bits the rounding of the sums shows, to a quarter of an 8-bit code. */
        clip_assert_near(&got, &wanted, dn_max(1, 1 << wanted.format.depth >> 10),
                         rig_stream(s)->device.description);
        clip_free(&got);
    }
    clip_free(&wanted);
    clip_free(&trial.noisy);
    clip_free(&trial.pilot);
}
END_TEST

DN_SUITE(groups)
{
    Suite *suite = suite_create("groups");
    TCase *tests = tcase_create("groups");
    tcase_add_loop_test(tests, every_back_end_is_within_a_code_of_the_oracle, 0,
                        2 * (sizeof shapes / sizeof *shapes));
    suite_add_tcase(suite, tests);
    return suite;
}
