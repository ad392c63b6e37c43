/* Keeps the latest frames' pyramids and the vectors between neighbours, and chains them. */
#include "filter/motion.h"

#include <math.h>

enum {
    FORWARD,
    BACKWARD
};
enum {
    SMALLEST_HALVED_PX = 40
};

struct frame {
    struct dn_level levels[DN_MAX_LEVELS];
    struct dn_field links[2]; /* from the frame before to this one, and back */
    float sigma;
};

struct dn_motion {
    struct dn_stream *stream;
    struct dn_motion_setup setup;
    int levels;
    struct dn_field found[DN_MAX_LEVELS][2];
    struct frame frames[];
};

static struct dn_level new_level(struct dn_arena *arena, int width, int height)
{
    const int border = DN_LEVEL_BORDER_PX, stride = dn_align_up(width + 2 * border, 16);
    uint8_t *memory = dn_arena_device(arena, (size_t)stride * (height + 2 * border));
    return (struct dn_level){memory ? memory + border * stride + border : NULL, width, height,
                             stride};
}

static struct dn_field new_field(const struct dn_motion *motion, struct dn_arena *arena, int level)
{
    const int step = motion->setup.step;
    const int columns = dn_div_up(motion->setup.width >> level, step);
    const int rows = dn_div_up(motion->setup.height >> level, step);
    return (struct dn_field){dn_arena_device(arena, sizeof(struct dn_vector) * columns * rows),
                             columns, rows, step};
}

struct dn_field dn_motion_new_field(const struct dn_motion *motion, struct dn_arena *arena)
{
    return motion ? new_field(motion, arena, 0) : (struct dn_field){0};
}

struct dn_motion_setup dn_motion_usual(const struct dn_format *format, int frames)
{
    return (struct dn_motion_setup){
        format->width, format->height, format->depth,           .block = 16,
        .step = 8,     .radius = 4,    .levels = DN_MAX_LEVELS, .frames = frames};
}

struct dn_motion *dn_motion_open(struct dn_arena *arena, const struct dn_motion_setup *setup)
{
    struct dn_motion *m = dn_arena_host(arena, sizeof *m + setup->frames * sizeof *m->frames);
    if (!m)
        return NULL;
    *m = (struct dn_motion){.stream = arena->stream, .setup = *setup, .levels = 1};
    while (m->levels < dn_min(setup->levels, DN_MAX_LEVELS) &&
           dn_min(setup->width, setup->height) >> (m->levels - 1) >= SMALLEST_HALVED_PX)
        m->levels++;
    for (int side = 0; side < (setup->forward_only ? 1 : 2); side++) {
        for (int n = 0; n < m->levels; n++)
            m->found[n][side] = new_field(m, arena, n);
        for (int i = 0; i < setup->frames; i++)
            m->frames[i].links[side] = new_field(m, arena, 0);
    }
    for (int i = 0; i < setup->frames; i++)
        for (int n = 0; n < m->levels; n++)
            m->frames[i].levels[n] = new_level(arena, setup->width >> n, setup->height >> n);
    return arena->stream->error.status ? NULL : m;
}

static struct frame *frame_of(struct dn_motion *m, int64_t number)
{
    return &m->frames[number % m->setup.frames];
}

/* Halving a picture averages four pixels, which quarters the variance of its noise. */
static int penalty(const struct dn_motion *m, float sigma, int level, float share)
{
    const int area = m->setup.block * m->setup.block;
    return 1 + (int)ldexpf(share * sigma * sigma * (float)area, -2 * level);
}

static void match(struct dn_motion *m, const struct frame *before, const struct frame *now,
                  int level, const struct dn_field *seeds, const struct dn_field *found)
{
    struct dn_match_args args = {.frames = {before->levels[level], now->levels[level]},
                                 .found = {found[0], found[1]},
                                 .radius = seeds ? 0 : m->setup.radius,
                                 .block = m->setup.block,
                                 .penalty = penalty(m, now->sigma, level, 0.1f)};
    if (seeds) {
        memcpy(args.seeds, seeds, sizeof args.seeds);
        args.seed_shift = seeds != m->found[level];
    }
    DN_RUN(m->stream, match, &args);
}

void dn_motion_add(struct dn_motion *m, int64_t number, const struct dn_plane *plane, float sigma,
                   bool follows)
{
    dn_motion_add_faded(m, number, plane, DN_NO_FADE, sigma, follows);
}

void dn_motion_add_faded(struct dn_motion *m, int64_t number, const struct dn_plane *plane,
                         struct dn_fade fade, float sigma, bool follows)
{
    struct frame *now = frame_of(m, number);
    now->sigma = sigma;
    struct dn_pyramid_args args = {.plane = *plane,
                                   .shift = m->setup.depth - 8,
                                   .gain = (int)lroundf(256 * fade.gain),
                                   .lift = (int)lroundf(ldexpf(fade.lift, m->setup.depth)),
                                   .blank_step = dn_min((int)(sigma + 0.5f), 30),
                                   .count = m->levels};
    memcpy(args.levels, now->levels, sizeof args.levels);
    DN_RUN(m->stream, pyramid, &args);
    if (!follows)
        return;
    const struct frame *before = frame_of(m, number - 1);
    for (int n = m->levels - 1; n >= 0; n--)
        match(m, before, now, n, n == m->levels - 1 ? NULL : m->found[n + 1],
              n || !m->setup.hurried ? m->found[n] : now->links);
    /* Once more at full size, so that good vectors spread to their neighbours. */
    if (!m->setup.hurried)
        match(m, before, now, 0, m->found[0], now->links);
}

void dn_motion_track(struct dn_motion *m, int64_t number, int64_t first, int count,
                     const struct dn_field *fields)
{
    struct dn_track_args args = {.count = count,
                                 .centre = (int)(number - first),
                                 .block = m->setup.block,
                                 .penalty = penalty(m, frame_of(m, number)->sigma, 0, 0.05f)};
    for (int k = 0; k < count; k++) {
        args.frames[k] = frame_of(m, first + k)->levels[0];
        args.found[k] = fields[k];
        args.links[k] = k < args.centre ? frame_of(m, first + k + 1)->links[BACKWARD].data
                                        : frame_of(m, first + k)->links[FORWARD].data;
    }
    DN_RUN(m->stream, track, &args);
}

void dn_motion_similar(struct dn_motion *m, int64_t number, int count,
                       const struct dn_field *fields)
{
    struct dn_similar_args args = {
        .frame = frame_of(m, number)->levels[0], .count = count, .block = m->setup.block};
    memcpy(args.found, fields, count * sizeof *fields);
    DN_RUN(m->stream, similar, &args);
}
