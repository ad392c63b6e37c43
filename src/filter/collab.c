/* collab: follows each 8x8 block along its motion through 8 frames and shrinks that volume's 3D
 * spectrum against the noise profile, in the manner of V-BM4D (Maggioni and others, 2012). A second
 * stage does it again, guided by the first one's result, the pilot.
 *
 * Each group adds to all 8 of its frames, so a stage finishes a frame 7 frames behind the newest
 * that it has read. */
#include <math.h>

#include "filter/collab_grid.h"
#include "filter/collab_rules.h"
#include "filter/filter.h"
#include "filter/motion.h"
#include "filter/noise.h"

enum {
    MAX_STAGES = 2,
    WEIGHT_RING = DN_MEMBERS + 1, /* a frame's weights are cleared as the next one is finished */
    TRACK_RING = MAX_STAGES * DN_MEMBERS,
};

struct plan {
    int stages;
    int step[MAX_STAGES]; /* between groups, in pixels */
    bool tracks_pilot;    /* measure the motion again, on the pilot */
};

static const struct plan plans[] = {
    [DN_PRESET_FAST] = {1, {8}, false},
    [DN_PRESET_BALANCED] = {2, {6, 6}, false},
    [DN_PRESET_BEST] = {2, {3, 3}, true},
};

struct stage {
    int step;
    const struct dn_rule_range *rules;
    struct dn_motion *motion; /* NULL: the first stage's tracks serve */
    uint32_t *removed[DN_MEMBERS][DN_MAX_PLANES], *weights[WEIGHT_RING][DN_MAX_PLANES];
    int64_t searched, grouped, finished; /* the next frame for each */
};

struct collab {
    const struct dn_filter_setup *setup;
    struct dn_stream *stream;
    int stage_count;
    struct stage stages[MAX_STAGES];
    struct dn_field tracks[TRACK_RING][DN_MEMBERS];
    struct dn_frame pilots[DN_MEMBERS];
    const struct dn_view *view;
    int64_t first, last; /* the scene, as far as it is known */
};

static uint32_t *new_sums(const struct dn_filter_setup *setup, int p)
{
    /* A block is added whole even to a plane that is smaller. */
    const size_t rows = dn_max(dn_plane_height(&setup->format, p), 8);
    const int stride_px = dn_align_up(dn_plane_width(&setup->format, p), DN_ROW_ALIGN_PX);
    return dn_arena_device(setup->arena, rows * stride_px * sizeof(uint32_t));
}

static void open_stage(struct collab *c, const struct plan *plan, int s)
{
    const struct dn_filter_setup *setup = c->setup;
    struct stage *stage = &c->stages[s];
    stage->step = plan->step[s];
    stage->rules = &dn_collab_rules[s];
    struct dn_motion_setup motion = dn_motion_usual(&setup->format, DN_MEMBERS);
    motion.hurried = plan->stages == 1;
    if (s) {
        motion.depth = 16;
        motion.block = 12;
    }
    if (!s || plan->tracks_pilot)
        stage->motion = dn_motion_open(setup->arena, &motion);
    for (int p = 0; p < setup->format.planes; p++) {
        for (int i = 0; i < DN_MEMBERS; i++)
            stage->removed[i][p] = new_sums(setup, p);
        for (int i = 0; i < WEIGHT_RING; i++)
            stage->weights[i][p] = new_sums(setup, p);
    }
}

static enum dn_status open_collab(void *state, const struct dn_filter_setup *setup,
                                  struct dn_needs *needs, struct dn_error *err)
{
    (void)err;
    struct collab *c = state;
    const struct plan *plan = &plans[setup->denoise->preset];
    *c = (struct collab){
        .setup = setup, .stream = setup->arena->stream, .stage_count = plan->stages};
    for (int s = 0; s < plan->stages; s++)
        open_stage(c, plan, s);
    for (int i = 0; i < TRACK_RING * DN_MEMBERS; i++)
        c->tracks[i / DN_MEMBERS][i % DN_MEMBERS] =
            dn_motion_new_field(c->stages[0].motion, setup->arena);
    for (int i = 0; i < DN_MEMBERS && plan->stages > 1; i++)
        c->pilots[i] = dn_arena_frame(setup->arena, &setup->format);
    /* One frame more than the stages read tells whether the scene ends there. */
    *needs = (struct dn_needs){
        .after = plan->stages * (DN_MEMBERS - 1) + 1, .noise = true, .distinct_frames = true};
    return DN_OK;
}

static const struct dn_slot *slot_of(const struct collab *c, int64_t number)
{
    return c->view->slot[number - c->view->slot[0]->number];
}

/* Members that a short scene has no frames for are similar blocks of the group's own frame. */
static void find_tracks(struct collab *c, int s, struct dn_span span)
{
    struct stage *stage = &c->stages[s];
    for (; stage->searched < span.first + span.count; stage->searched++) {
        const int64_t n = stage->searched;
        const struct dn_frame *frame = s ? &c->pilots[n % DN_MEMBERS] : &slot_of(c, n)->picture;
        const float sigma = dn_noise_for_motion(slot_of(c, n)->noise) * (s ? 0.4f : 1);
        dn_motion_add(stage->motion, n, &frame->plane[0], sigma, n > c->first);
    }
    const struct dn_field *tracks = c->tracks[span.origin % TRACK_RING];
    dn_motion_track(stage->motion, span.origin, span.first, span.count, tracks);
    if (span.count < DN_MEMBERS)
        dn_motion_similar(stage->motion, span.origin, DN_MEMBERS - span.count, tracks + span.count);
}

static struct dn_sums sums_of(const struct stage *stage, int64_t number, int p)
{
    return (struct dn_sums){stage->removed[number % DN_MEMBERS][p],
                            stage->weights[number % WEIGHT_RING][p]};
}

static void describe_plane(const struct collab *c, int s, struct dn_span span, int p,
                           struct dn_groups_args *args)
{
    const struct dn_slot *origin = slot_of(c, span.origin);
    struct dn_group_plane *plane = &args->planes[p];
    plane->shape = origin->picture.plane[p];
    plane->shift_x = p ? c->setup->format.chroma_shift_x : 0;
    plane->shift_y = p ? c->setup->format.chroma_shift_y : 0;
    for (int k = 0; k < DN_MEMBERS; k++) {
        const int64_t n = k < span.count ? span.first + k : span.origin;
        plane->noisy[k] = slot_of(c, n)->picture.plane[p].data;
        plane->pilot[k] = s ? c->pilots[n % DN_MEMBERS].plane[p].data : NULL;
        plane->sums[k] = sums_of(&c->stages[s], n, p);
    }
    plane->profile = origin->noise->plane[p];
    const float strength = c->setup->strength[p], least_variance = 1e-12f;
    for (int i = 0; i < DN_LEVELS; i++)
        plane->profile.level[i] = plane->profile.level[i] * strength * strength + least_variance;
    dn_rule_between(c->stages[s].rules, plane->profile.coded, &plane->rule);
}

static void run_groups(struct collab *c, int s, struct dn_span span)
{
    if (c->stages[s].motion)
        find_tracks(c, s, span);
    struct dn_groups_args args = {.luma = slot_of(c, span.origin)->picture.plane[0],
                                  .to_8_bits = ldexpf(1, 8 - c->setup->format.depth)};
    memcpy(args.tracks, c->tracks[span.origin % TRACK_RING], sizeof args.tracks);
    for (int p = 0; p < c->setup->format.planes; p++)
        if (c->setup->strength[p])
            describe_plane(c, s, span, p, &args);
    /* A short scene has fewer grids, so they are finer. */
    const int step = dn_div_up(c->stages[s].step, span.count < DN_MEMBERS / 2 ? 2 : 1);
    dn_set_grid(&args, step, slot_of(c, span.origin)->turn + 4 * s);
    DN_RUN(c->stream, groups, &args);
}

static void finish_frame(struct collab *c, int s)
{
    struct stage *stage = &c->stages[s];
    const int64_t n = stage->finished++;
    const bool pilot = s + 1 < c->stage_count;
    struct dn_finish_args args = {.noisy = slot_of(c, n)->picture,
                                  .out = pilot ? c->pilots[n % DN_MEMBERS] : *c->view->out,
                                  .planes = c->setup->format.planes,
                                  .depth = c->setup->format.depth,
                                  .pilot = pilot};
    for (int p = 0; p < args.planes; p++) {
        args.sums[p] = sums_of(stage, n, p);
        args.stale[p] = sums_of(stage, n + WEIGHT_RING - 1, p).weights;
    }
    DN_RUN(c->stream, finish, &args);
}

/* Runs the groups that still add to the stage's next frame, and finishes it. */
static void advance(struct collab *c, int s)
{
    struct stage *stage = &c->stages[s];
    for (; stage->grouped <= c->last; stage->grouped++) {
        const struct dn_span span = dn_span_of(stage->grouped, c->first, c->last);
        if (span.first > stage->finished)
            break;
        run_groups(c, s, span);
    }
    finish_frame(c, s);
}

static void process(void *state, const struct dn_view *view)
{
    struct collab *c = state;
    const int64_t now = view->slot[0]->number;
    c->view = view;
    c->first = view->starts_scene ? now : c->first;
    c->last = now + view->after;
    while (c->stage_count > 1 && c->stages[0].finished <= c->last &&
           c->stages[0].finished < now + DN_MEMBERS)
        advance(c, 0);
    advance(c, c->stage_count - 1);
}

static const struct dn_param params[] = {{0}};

const struct dn_filter dn_filter_collab = {
    .name = "collab",
    .help = "Shrinks motion-following 3D blocks against the measured noise; the cleanest, with "
            "nothing to tune",
    .params = params,
    .state_bytes = sizeof(struct collab),
    .opponent = true,
    .uses_preset = true,
    .open = open_collab,
    .process = process,
};
