/* The motion search finds known shifts, and every back end finds the same vectors. */
#include <stdlib.h>
#include <string.h>

#include "filter/motion.h"
#include "kernel/rig.h"
#include "suites.h"

enum {
    FRAMES = 5,
    CENTRE = 2
};

static const struct pan {
    int width, height, depth, block, step, levels, dx, dy;
    double sigma;
} pans[] = {
    {203, 141, 8, 16, 8, 5, 0, 0, 5},    {203, 141, 10, 16, 8, 5, 5, -3, 6},
    {640, 480, 8, 16, 8, 5, -27, 11, 5}, {150, 131, 16, 10, 3, 2, 2, 5, 1},
    {161, 130, 8, 32, 32, 1, -3, 2, 4},
};

static const int tiny_sizes[][2] = {{1, 1}, {2, 67}, {67, 3}, {64, 64}};

/* The fields from the centre frame, one after another. */
static struct dn_vector *find_tracks(struct dn_stream *stream, const struct clip *clip,
                                     const struct pan *pan, struct dn_field *shape)
{
    struct dn_arena arena = {.stream = stream};
    struct dn_motion *motion = dn_motion_open(
        &arena, &(struct dn_motion_setup){pan->width, pan->height, pan->depth, pan->block,
                                          pan->step, 4, pan->levels, .frames = FRAMES});
    struct dn_field fields[FRAMES];
    for (int n = 0; n < FRAMES; n++) {
        const struct dn_plane plane = rig_upload(&arena, &clip->frame[n].plane[0]);
        dn_motion_add(motion, 7 + n, &plane, (float)pan->sigma, n > 0);
        fields[n] = dn_motion_new_field(motion, &arena);
    }
    dn_motion_track(motion, 7 + CENTRE, 7, FRAMES, fields);
    *shape = fields[0];
    const size_t cells = (size_t)shape->columns * shape->rows;
    struct dn_vector *vectors = calloc(FRAMES * cells, sizeof *vectors);
    for (int n = 0; n < FRAMES; n++)
        rig_download(stream, vectors + n * cells, fields[n].data, cells * sizeof *vectors);
    dn_arena_free(&arena);
    return vectors;
}

static struct dn_vector *agreed_tracks(const struct pan *pan, struct dn_field *shape)
{
    const struct dn_format format = {pan->width, pan->height, pan->depth, .planes = 1};
    struct clip clip = clip_moving(format, FRAMES, pan->dx, pan->dy, 1);
    clip_add_noise(&clip, pan->sigma, 2);
    struct dn_vector *first = find_tracks(rig_stream(0), &clip, pan, shape);
    for (int s = 1; s < rig_stream_count(); s++) {
        struct dn_vector *other = find_tracks(rig_stream(s), &clip, pan, shape);
        ck_assert_msg(!memcmp(first, other, sizeof *first * FRAMES * shape->columns * shape->rows),
                      "%s differs", rig_stream(s)->device.description);
        free(other);
    }
    clip_free(&clip);
    return first;
}

START_TEST(a_pan_is_recovered_in_both_directions)
{
    const struct pan *pan = &pans[_i];
    struct dn_field shape;
    struct dn_vector *vectors = agreed_tracks(pan, &shape);
    for (int n = 0; n < FRAMES; n++) {
        const int dx = (n - CENTRE) * pan->dx, dy = (n - CENTRE) * pan->dy, margin = pan->block;
        int right = 0, inside = 0;
        for (int i = 0; i < shape.columns * shape.rows; i++) {
            const int x = i % shape.columns * pan->step + dx,
                      y = i / shape.columns * pan->step + dy;
            if (x < margin || y < margin || x > pan->width - margin || y > pan->height - margin)
                continue;
            const struct dn_vector found = vectors[n * shape.columns * shape.rows + i];
            inside++;
            right += found.x == dx && found.y == dy;
        }
        ck_assert_msg(right > 0.95 * inside, "frame %d: %d of %d right", n, right, inside);
    }
    free(vectors);
}
END_TEST

START_TEST(back_ends_agree_on_tiny_pictures)
{
    const struct pan pan = {
        tiny_sizes[_i][0], tiny_sizes[_i][1], 8, _i % 2 ? 32 : 16, 8, 5, 9, 9, 20};
    struct dn_field shape;
    free(agreed_tracks(&pan, &shape));
}
END_TEST

DN_SUITE(motion)
{
    Suite *suite = suite_create("motion");
    TCase *tests = tcase_create("motion");
    tcase_add_loop_test(tests, a_pan_is_recovered_in_both_directions, 0,
                        sizeof pans / sizeof *pans);
    tcase_add_loop_test(tests, back_ends_agree_on_tiny_pictures, 0,
                        sizeof tiny_sizes / sizeof *tiny_sizes);
    suite_add_tcase(suite, tests);
    return suite;
}
