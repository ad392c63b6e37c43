/* Puts a filter behind a window, once for a progressive picture or once for each field. */
#include "filter/denoiser.h"

#include <math.h>
#include <stdlib.h>

#include "filter/window.h"
#include "kernel/convert.h"

struct lane {
    struct dn_filter_setup setup;
    void *state;
    struct dn_window *window;
    int rows[DN_MAX_PLANES]; /* that the picture has for this lane; a field's chroma may lack one */
    struct dn_frame out;
    const struct dn_entry *current;
    int repeats_left; /* times that current is still to be given out */
};

struct dn_denoiser {
    struct dn_arena arena;
    struct dn_denoise denoise;
    struct dn_format format;
    struct dn_needs needs;
    bool opponent;
    float keep[DN_MAX_PLANES]; /* the source's share of each plane of the output */
    int lane_count;
    struct lane lanes[2];
    double sigma_sum[DN_MAX_PLANES];
    int64_t sigma_count;
};

static bool changes_nothing(const struct dn_denoiser *d)
{
    for (int p = 0; p < d->format.planes; p++)
        if (d->keep[p] < 1)
            return false;
    return true;
}

static void choose_shares(struct dn_denoiser *d, const struct dn_filter_setup *setup)
{
    for (int p = 0; p < setup->format.planes; p++) {
        const bool unchanged = d->opponent ? !setup->strength[0] && !setup->strength[1]
                                           : !setup->strength[p] || d->needs.skips_plane[p];
        d->keep[p] = unchanged ? 1 : (float)d->denoise.keep_grain;
    }
}

/* A near repeat's own samples are not kept, so it stays in when any of them reach the output. */
static enum dn_likeness what_to_leave_out(const struct dn_denoiser *d)
{
    if (!d->needs.distinct_frames || d->lane_count > 1)
        return DN_FRAME_NEW;
    return d->keep[0] || d->keep[1] ? DN_FRAME_REPEAT : DN_FRAME_NEAR_REPEAT;
}

static struct dn_filter_setup filter_setup(struct dn_denoiser *d, struct dn_format format,
                                           int field)
{
    const struct dn_denoise *denoise = &d->denoise;
    const bool has_chroma = !format.rgb || denoise->filter->opponent;
    const float chroma =
        (float)(has_chroma && !isnan(denoise->chroma_strength) ? denoise->chroma_strength
                                                               : denoise->strength);
    format.height = dn_div_up(format.height - field, d->lane_count);
    if (d->opponent)
        format.depth = 16;
    return (struct dn_filter_setup){&d->arena,
                                    format,
                                    denoise,
                                    {(float)denoise->strength, chroma, chroma},
                                    dn_denoise_reference(denoise) != NULL};
}

static enum dn_status open_lane(struct dn_denoiser *d, const struct dn_format *format, int field,
                                struct dn_error *err)
{
    struct lane *lane = &d->lanes[field];
    const struct dn_filter *filter = d->denoise.filter;
    lane->setup = filter_setup(d, *format, field);
    lane->state = dn_arena_host(&d->arena, filter->state_bytes);
    if (!lane->state)
        return dn_stream_wait(d->arena.stream, err);
    if (filter->open(lane->state, &lane->setup, &d->needs, err))
        return err->status;
    choose_shares(d, &lane->setup);
    const struct dn_window_setup window = {
        .format = lane->setup.format,
        .needs = changes_nothing(d) ? (struct dn_needs){0} : d->needs,
        .sigma = d->denoise.sigma,
        .has_reference = lane->setup.has_reference,
        .converted = d->opponent,
        .leave_out = changes_nothing(d) ? DN_FRAME_NEW : what_to_leave_out(d),
    };
    lane->window = dn_window_open(&d->arena, &window);
    lane->out = dn_arena_frame(&d->arena, &lane->setup.format);
    for (int p = 0; p < format->planes; p++)
        lane->rows[p] = dn_div_up(dn_plane_height(format, p) - field, d->lane_count);
    return DN_OK;
}

static enum dn_status open_denoiser(struct dn_denoiser **out, const struct dn_denoiser_setup *setup,
                                    bool count_only, struct dn_error *err)
{
    struct dn_denoiser *d = *out = calloc(1, sizeof *d);
    if (!d)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for a denoiser");
    d->arena = (struct dn_arena){.stream = setup->stream, .count_only = count_only};
    d->denoise = *setup->denoise;
    d->format = setup->format;
    d->opponent = setup->format.rgb && d->denoise.filter->opponent;
    d->lane_count = setup->interlaced && dn_plane_height(&d->format, 1) > 1 ? 2 : 1;
    enum dn_status status = DN_OK;
    for (int field = 0; field < d->lane_count && !status; field++)
        status = open_lane(d, &d->format, field, err);
    if (setup->stream->error.status)
        status = dn_stream_wait(setup->stream, err);
    if (status) {
        dn_denoiser_close(d);
        *out = NULL;
    }
    return status;
}

enum dn_status dn_denoiser_open(struct dn_denoiser **out, const struct dn_denoiser_setup *setup,
                                struct dn_error *err)
{
    return open_denoiser(out, setup, false, err);
}

enum dn_status dn_denoiser_measure(const struct dn_denoiser_setup *setup, size_t *device_bytes,
                                   struct dn_error *err)
{
    struct dn_denoiser *d;
    const enum dn_status status = open_denoiser(&d, setup, true, err);
    *device_bytes = d ? d->arena.device_bytes : 0;
    dn_denoiser_close(d);
    return status;
}

void dn_denoiser_close(struct dn_denoiser *d)
{
    if (d)
        dn_arena_free(&d->arena);
    free(d);
}

int dn_denoiser_delay(const struct dn_denoiser *d)
{
    return dn_window_delay(d->lanes[0].window);
}

static struct dn_image field_of(const struct dn_denoiser *d, struct dn_image image, int field)
{
    for (int p = 0; p < d->format.planes; p++) {
        image.channel[p].data += field * image.channel[p].stride_bytes;
        image.channel[p].stride_bytes *= d->lane_count;
    }
    return image;
}

static struct dn_frame rows_present(const struct lane *lane, struct dn_frame frame)
{
    for (int p = 0; p < DN_MAX_PLANES; p++)
        frame.plane[p].height = lane->rows[p];
    return frame;
}

static void unpack(struct dn_denoiser *d, const struct dn_image *image, int field,
                   const struct dn_frame *frame)
{
    struct dn_stream *stream = d->arena.stream;
    const struct lane *lane = &d->lanes[field];
    const struct dn_unpack_args args = {field_of(d, *image, field), rows_present(lane, *frame),
                                        d->format.planes, dn_format_peak(&d->format)};
    DN_RUN(stream, unpack, &args);
    for (int p = 0; p < d->format.planes; p++) {
        const struct dn_plane *plane = &frame->plane[p];
        if (lane->rows[p] < plane->height)
            stream->device.backend->copy(
                stream, &(struct dn_copy){.to = dn_row(plane, lane->rows[p]),
                                          .from = dn_row(plane, lane->rows[p] - 1),
                                          .row_bytes = plane->width * sizeof(uint16_t),
                                          .rows = 1});
    }
}

static void change_space(struct dn_denoiser *d, const struct dn_frame *from,
                         const struct dn_frame *to, bool to_rgb)
{
    const struct dn_opponent_args args = {*from, *to, dn_format_peak(&d->format), to_rgb};
    if (d->opponent)
        DN_RUN(d->arena.stream, opponent, &args);
}

void dn_denoiser_push(struct dn_denoiser *d, const struct dn_image *picture,
                      const struct dn_image *reference, int64_t beat)
{
    for (int field = 0; field < d->lane_count; field++) {
        struct dn_window *window = d->lanes[field].window;
        struct dn_entry *entry = dn_window_free_entry(window);
        entry->beat = beat;
        unpack(d, picture, field, &entry->source);
        change_space(d, &entry->source, &entry->slot.picture, false);
        if (reference)
            unpack(d, reference, field, &entry->slot.reference);
        dn_window_add(window);
    }
}

void dn_denoiser_finish(struct dn_denoiser *d)
{
    for (int field = 0; field < d->lane_count; field++)
        dn_window_finish(d->lanes[field].window);
}

bool dn_denoiser_ready(const struct dn_denoiser *d)
{
    return d->lanes[0].repeats_left || dn_window_ready(d->lanes[0].window);
}

static void make_frame(struct dn_denoiser *d, struct lane *lane)
{
    struct dn_view view;
    lane->current = dn_window_next(lane->window, &view);
    lane->repeats_left = lane->current->repeats + 1;
    view.out = &lane->out;
    if (changes_nothing(d) || lane->current->held)
        return;
    d->denoise.filter->process(lane->state, &view);
    change_space(d, &lane->out, &lane->out, true);
}

void dn_denoiser_pull(struct dn_denoiser *d, const struct dn_image *out)
{
    for (int field = 0; field < d->lane_count; field++) {
        struct lane *lane = &d->lanes[field];
        if (!lane->repeats_left)
            make_frame(d, lane);
        lane->repeats_left--;
        struct dn_pack_args args = {.filtered = lane->out,
                                    .source = rows_present(lane, lane->current->source),
                                    .image = field_of(d, *out, field),
                                    .planes = d->format.planes};
        memcpy(args.keep, d->keep, sizeof args.keep);
        DN_RUN(d->arena.stream, pack, &args);
        for (int p = 0; p < d->format.planes; p++)
            d->sigma_sum[p] += lane->current->slot.sigma[p];
        d->sigma_count++;
    }
}

bool dn_denoiser_noise(const struct dn_denoiser *d, double sigma[DN_MAX_PLANES])
{
    for (int p = 0; p < DN_MAX_PLANES; p++)
        sigma[p] = d->sigma_count ? d->sigma_sum[p] / (double)d->sigma_count : 0;
    return !isnan(d->denoise.sigma) || (d->needs.noise && !changes_nothing(d));
}

bool dn_denoiser_latest_noise(const struct dn_denoiser *d, double sigma[DN_MAX_PLANES])
{
    const bool known = dn_denoiser_noise(d, sigma);
    for (int p = 0; d->lanes[0].current && p < DN_MAX_PLANES; p++)
        sigma[p] = d->lanes[0].current->slot.sigma[p];
    return known;
}

int64_t dn_denoiser_scenes(const struct dn_denoiser *d)
{
    return d->lanes[0].current ? d->lanes[0].current->scene + 1 : 0;
}
