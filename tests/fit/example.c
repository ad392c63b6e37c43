/* Reads the clips, and runs the product's motion search, noise meter and first stage on them. */
#include "fit/example.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "filter/motion.h"
#include "filter/noise.h"

static bool read_frame(FILE *file, const struct dn_plane *luma)
{
    char marker[64];
    if (!fgets(marker, sizeof marker, file))
        return false;
    for (int i = 0; i < luma->width * luma->height; i++)
        dn_row(luma, i / luma->width)[i % luma->width] = (uint8_t)getc_unlocked(file);
    const long chroma_bytes = 2L * dn_div_up(luma->width, 2) * dn_div_up(luma->height, 2);
    return !feof(file) && !fseek(file, chroma_bytes, SEEK_CUR);
}

static enum dn_status read_clip(const char *path, struct dn_plane frames[FRAMES],
                                struct dn_arena *arena, struct dn_error *err)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return dn_fail_errno(err, errno, "cannot open %s", path);
    char header[256] = "", *rest;
    bool good = fgets(header, sizeof header, file) && !strncmp(header, "YUV4MPEG2 W", 11);
    const long width = strtol(header + 11, &rest, 10), height = strtol(rest + 2, NULL, 10);
    good &= width >= 64 && height >= 64 && width <= 4096 && height <= 4096;
    for (int n = 0; n < FRAMES && good; n++) {
        frames[n] = dn_arena_plane(arena, (int)width, (int)height);
        good = frames[n].data && read_frame(file, &frames[n]);
    }
    fclose(file);
    return good ? DN_OK
                : dn_fail(err, DN_INPUT_UNREADABLE,
                          "%s is not y4m of %d frames, 64 to 4096 on a side", path, FRAMES);
}

enum dn_status example_load(struct example *e, const char *clean, const char *noisy,
                            struct dn_arena *arena, struct dn_error *err)
{
    if (read_clip(clean, e->clean, arena, err) || read_clip(noisy, e->noisy, arena, err))
        return err->status;
    const struct dn_format format = {e->noisy->width, e->noisy->height, .depth = 8, .planes = 1};
    const struct dn_motion_setup setup = dn_motion_usual(&format, FRAMES);
    struct dn_arena scratch = {.stream = arena->stream};
    struct dn_noise_meter *meter = dn_noise_meter_open(&scratch, &format);
    struct dn_motion *motion = dn_motion_open(&scratch, &setup);
    if (motion) {
        struct dn_frame middle[DN_NOISE_FRAMES];
        for (int t = 0; t < DN_NOISE_FRAMES; t++)
            middle[t].plane[0] = e->noisy[FRAMES / 3 + t];
        struct dn_noise noise;
        dn_noise_measure(meter, &(struct dn_noise_clip){middle, NULL, DN_NOISE_FRAMES, 4, 0},
                         &noise);
        e->profile = noise.plane[0];
        for (int n = 0; n < FRAMES; n++)
            dn_motion_add(motion, n, &e->noisy[n], dn_noise_for_motion(&noise), n > 0);
        for (int n = 0; n < FRAMES; n++) {
            for (int k = 0; k < DN_MEMBERS; k++)
                e->tracks[n][k] = dn_motion_new_field(motion, arena);
            dn_motion_track(motion, n, dn_span_of(n, 0, FRAMES - 1).first, DN_MEMBERS,
                            e->tracks[n]);
        }
    }
    dn_arena_free(&scratch);
    return dn_stream_wait(arena->stream, err);
}

void example_describe(const struct example *e, int origin, int turn, struct dn_groups_args *args)
{
    const int64_t first = dn_span_of(origin, 0, FRAMES - 1).first;
    *args = (struct dn_groups_args){.planes = {{.shape = e->noisy[0], .profile = e->profile}},
                                    .luma = e->noisy[origin],
                                    .to_8_bits = 1};
    for (int k = 0; k < DN_MEMBERS; k++) {
        args->planes->noisy[k] = e->noisy[first + k].data;
        args->planes->pilot[k] = e->pilot[first + k].data;
        args->tracks[k] = e->tracks[origin][k];
    }
    for (int i = 0; i < DN_LEVELS; i++)
        args->planes->profile.level[i] += 1e-3f;
    dn_set_grid(args, STEP, turn);
}

static uint32_t *new_sums(const struct example *e, struct dn_arena *arena)
{
    return dn_arena_device(arena, sizeof(uint32_t) * e->noisy->stride_px * e->noisy->height);
}

void example_make_pilot(struct example *e, const struct dn_rule *rule, struct dn_arena *arena)
{
    struct dn_arena scratch = {.stream = arena->stream};
    struct dn_sums sums[FRAMES];
    for (int n = 0; n < FRAMES; n++)
        sums[n] = (struct dn_sums){new_sums(e, &scratch), new_sums(e, &scratch)};
    for (int n = 0; n < FRAMES; n++) {
        struct dn_groups_args args;
        example_describe(e, n, n, &args);
        args.planes->rule = *rule;
        memcpy(args.planes->sums, sums + dn_span_of(n, 0, FRAMES - 1).first,
               sizeof args.planes->sums);
        DN_RUN(arena->stream, groups, &args);
    }
    uint32_t *unused = new_sums(e, &scratch);
    for (int n = 0; n < FRAMES; n++) {
        e->pilot[n] = dn_arena_plane(arena, e->noisy->width, e->noisy->height);
        const struct dn_finish_args args = {{{e->noisy[n]}}, {{e->pilot[n]}}, {sums[n]},
                                            {unused},        .planes = 1,     .depth = 8,
                                            .pilot = true};
        DN_RUN(arena->stream, finish, &args);
    }
    dn_arena_free(&scratch);
}
