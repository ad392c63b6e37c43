/* Smooths each frame and finds its motion as it enters the window, and warps the neighbours. */
#include "filter/nlmeans_guide.h"

#include <math.h>

#include "kernel/guide.h"

/* sigma_r for each code of noise in one channel. */
static const double RANGE_PER_SIGMA = 2;
/* The least sigma_r, in 8-bit codes: far below one step of any depth. */
static const double LEAST_RANGE = 1e-4;

/* Smoothing leaves fractions of a code. GPUs compare up to 12 bits fastest. */
static int smoothed_depth(const struct dn_format *format)
{
    return dn_max(format->depth, 12);
}

static bool has_guide(const struct dn_guide *guide)
{
    return guide->setup.bilateral || guide->setup.filter->has_reference;
}

/* Motion is measured in luma, or in green. */
static int motion_plane(const struct dn_guide *guide)
{
    return guide->setup.filter->format.rgb;
}

/* Luma is not smoothed if only chroma is filtered. */
static bool motion_is_smoothed(const struct dn_guide *guide)
{
    return guide->setup.bilateral && guide->setup.groups.group[0].first == 0;
}

static void open_motion(struct dn_guide *guide)
{
    const struct dn_guide_setup *setup = &guide->setup;
    const struct dn_format *format = &setup->filter->format;
    struct dn_arena *arena = setup->filter->arena;
    const struct dn_motion_setup motion = {
        .width = format->width,
        .height = format->height,
        .depth = motion_is_smoothed(guide) ? smoothed_depth(format) : format->depth,
        .block = setup->block,
        .step = setup->block - setup->overlap,
        .radius = setup->motion_radius,
        .levels = setup->levels,
        .frames = 2 * setup->radius + 1,
    };
    guide->motion = dn_motion_open(arena, &motion);
    for (int k = 0; k < motion.frames; k++) {
        guide->fields[k] = dn_motion_new_field(guide->motion, arena);
        if (k != setup->radius)
            guide->warped_values[k] = dn_arena_frame(arena, format);
        if (k != setup->radius && has_guide(guide))
            guide->warped_guides[k] = dn_arena_frame(arena, format);
    }
}

void dn_guide_open(struct dn_guide *guide, const struct dn_guide_setup *setup)
{
    const struct dn_format *format = &setup->filter->format;
    guide->setup = *setup;
    guide->peak = dn_format_peak(format)
                  << (setup->bilateral ? smoothed_depth(format) - format->depth : 0);
    for (int k = 0; setup->bilateral && k <= 2 * setup->radius; k++)
        guide->smoothed_ring[k] = dn_arena_frame(setup->filter->arena, format);
    if (setup->motion && setup->radius)
        open_motion(guide);
}

static const struct dn_frame *guide_of(const struct dn_guide *guide, const struct dn_slot *slot)
{
    if (guide->setup.bilateral)
        return &guide->smoothed_ring[slot->number % (2 * guide->setup.radius + 1)];
    return guide->setup.filter->has_reference ? &slot->reference : &slot->picture;
}

static void smooth(const struct dn_guide *guide, const struct dn_group *group,
                   const struct dn_slot *slot)
{
    const struct dn_guide_setup *setup = &guide->setup;
    const int peak = dn_format_peak(&setup->filter->format);
    const double measured =
        RANGE_PER_SIGMA * sqrt(group->planes) * dn_group_rms(group, slot->sigma);
    const double range_8bit = isnan(setup->sigma_r) ? measured : 255 * setup->sigma_r;
    const double range = fmax(range_8bit, LEAST_RANGE) * peak / 255;
    struct dn_bilateral_args args = {
        .channels = group->planes,
        .radius = (int)ceil(2 * setup->sigma_s),
        .falloff = (float)(M_LOG2E / (2 * setup->sigma_s * setup->sigma_s)),
        .range = (float)(M_LOG2E / (2 * range * range)),
        .gain = (float)guide->peak / (float)peak,
    };
    for (int c = 0; c < group->planes; c++) {
        args.in[c] = slot->picture.plane[group->first + c];
        args.out[c] = guide_of(guide, slot)->plane[group->first + c];
    }
    DN_RUN(setup->filter->arena->stream, bilateral, &args);
}

static void take_in(struct dn_guide *guide, const struct dn_slot *slot, bool follows)
{
    for (int g = 0; guide->setup.bilateral && g < guide->setup.groups.count; g++)
        smooth(guide, &guide->setup.groups.group[g], slot);
    if (guide->motion) {
        const int p = motion_plane(guide);
        const bool unsmoothed = guide->setup.bilateral && !motion_is_smoothed(guide);
        const struct dn_frame *frame = unsmoothed ? &slot->picture : guide_of(guide, slot);
        dn_motion_add(guide->motion, slot->number, &frame->plane[p], slot->sigma[p], follows);
    }
    guide->next = slot->number + 1;
}

static void warp_group(const struct dn_guide *guide, const struct dn_group *group,
                       const struct dn_view *view)
{
    const struct dn_guide_setup *setup = &guide->setup;
    const struct dn_format *format = &setup->filter->format;
    const int step = setup->block - setup->overlap;
    struct dn_warp_args args = {
        .planes = group->planes * (has_guide(guide) ? 2 : 1),
        .width = group->width,
        .height = group->height,
        .stride_px = view->out->plane[group->first].stride_px,
        .x = {step, setup->overlap, group->first ? format->chroma_shift_x : 0},
        .y = {step, setup->overlap, group->first ? format->chroma_shift_y : 0},
    };
    for (int k = -view->before; k <= view->after; k++) {
        if (!k)
            continue;
        const int place = setup->radius + k, n = args.frames++;
        const struct dn_frame *from[] = {&view->slot[k]->picture, guide_of(guide, view->slot[k])};
        const struct dn_frame *to[] = {&guide->warped_values[place], &guide->warped_guides[place]};
        args.field[n] = guide->fields[place];
        for (int i = 0; i < args.planes; i++) {
            const int p = group->first + i % group->planes;
            args.from[n][i] = from[i / group->planes]->plane[p].data;
            args.to[n][i] = to[i / group->planes]->plane[p].data;
        }
    }
    DN_RUN(setup->filter->arena->stream, warp, &args);
}

struct dn_nlm_frames dn_guide_prepare(struct dn_guide *guide, const struct dn_view *view)
{
    const int radius = guide->setup.radius;
    for (int k = -view->before; k <= view->after; k++)
        if (view->slot[k]->number >= guide->next)
            take_in(guide, view->slot[k], k > -view->before);
    if (guide->motion && view->before + view->after) {
        const int64_t number = view->slot[0]->number;
        dn_motion_track(guide->motion, number, number - view->before,
                        view->before + 1 + view->after, guide->fields + radius - view->before);
        for (int g = 0; g < guide->setup.groups.count; g++)
            warp_group(guide, &guide->setup.groups.group[g], view);
    }
    struct dn_nlm_frames frames = dn_nlm_frames_of(view, radius, guide->peak);
    for (int i = 0; i <= 2 * radius; i++) {
        const int k = dn_clamp(i - radius, -view->before, view->after);
        frames.guide[i] = guide_of(guide, view->slot[k]);
        if (guide->motion && k) {
            frames.value[i] = &guide->warped_values[radius + k];
            frames.guide[i] =
                has_guide(guide) ? &guide->warped_guides[radius + k] : frames.value[i];
        }
    }
    return frames;
}
