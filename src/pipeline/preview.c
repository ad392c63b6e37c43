/* Runs the frames around one moment through a job's own source, and draws the one that is wanted.
 */
#include "pipeline/preview.h"

#include <math.h>

#include "base/clock.h"
#include "base/pool.h"
#include "job/json.h"
#include "media/display.h"
#include "pipeline/describe.h"
#include "pipeline/meter.h"

enum {
    LEAD_IN_FRAMES = 12, /* at least; what lies further back hardly reaches a frame */
    MAX_LEAD_IN_FRAMES = 1024,
    DIFFERENCE_GAIN = 8,
};

enum {
    BEFORE,
    AFTER,
    DIFFERENCE
};

/* Covers a time that was typed, or stored by the container, to the millisecond. */
static const double SLACK_SECONDS = 0.0006;

const char *const dn_preview_names[DN_PREVIEW_FILES] = {"before.png", "after.png",
                                                        "difference.png"};

struct picture {
    AVFrame *frame;
    struct dn_rgb rgb;
    void *png;
    size_t png_size;
    struct dn_error error;
};

struct preview {
    const struct dn_run *run;
    struct dn_spec spec; /* its start is that of the lead-in */
    double time, began;
    int threads;
    struct dn_report report;
    struct dn_meter meter;
    struct dn_input input, guide;
    struct dn_source *source;
    struct dn_source_totals totals; /* of the wanted frame alone */
    bool noise_is_final;
    struct picture pictures[DN_PREVIEW_FILES];
};

static double end_of(const struct preview *p, const AVFrame *frame)
{
    return dn_input_seconds(&p->input, frame->pts + DN_FRAME_DURATION(frame));
}

/* Each stage keeps its latest frame until it has one that is still showing at the time. */
static bool is_wanted(const struct preview *p, const AVFrame *frame)
{
    return frame->pts != AV_NOPTS_VALUE && end_of(p, frame) > p->time + SLACK_SECONDS;
}

static void keep_before(void *context, const AVFrame *frame)
{
    struct preview *p = context;
    AVFrame *before = p->pictures[BEFORE].frame;
    if (is_wanted(p, before))
        return;
    av_frame_unref(before);
    av_frame_ref(before, frame);
}

static void keep_noise(void *context, const AVFrame *frame, const struct dn_denoiser *denoiser)
{
    struct preview *p = context;
    if (p->noise_is_final)
        return;
    p->totals.noise_known = dn_denoiser_latest_noise(denoiser, p->totals.noise);
    p->noise_is_final = is_wanted(p, frame);
}

/* NaN where the input does not say. */
static double clip_seconds(const struct dn_input *input)
{
    if (input->is_still || input->is_y4m)
        return input->frames_total < 0 ? NAN : input->frames_total / av_q2d(input->picture.rate);
    const int64_t duration = input->demuxer->duration;
    return duration > 0 ? (double)duration / AV_TIME_BASE : NAN;
}

static enum dn_status refuse_time(const struct preview *p, double end, struct dn_error *err)
{
    if (isnan(end))
        dn_fail(err, DN_INVALID_FIELD, "time is %g, and the input has no frame there", p->time);
    else
        dn_fail(err, DN_INVALID_FIELD, "time is %g, and the picture ends at %g s", p->time, end);
    return dn_blame(err, "/time");
}

static void close_input(struct preview *p)
{
    for (int i = BEFORE; i <= AFTER; i++)
        av_frame_unref(p->pictures[i].frame);
    dn_source_close(p->source);
    p->source = NULL;
    p->report.stop = p->noise_is_final = false;
    dn_input_close(&p->guide);
    dn_input_close(&p->input);
}

/* From the start of a bar the filter is in step with a whole job's, if it can tell whether that
 * frame is a repeat. */
static double lead_in_start(const struct preview *p, int frames)
{
    const int64_t bar = (dn_input_beat(&p->input, p->time) - frames) / DN_BAR_BEATS;
    return bar > 0 ? dn_input_beat_start(&p->input, bar * DN_BAR_BEATS - 1) : 0;
}

static enum dn_status open_input(struct preview *p, int lead_in, double *duration,
                                 struct dn_error *err)
{
    const struct dn_input_setup reading = {.roots = p->run->roots,
                                           .path = p->spec.input,
                                           .sequence = p->spec.sequence,
                                           .picture_only = true,
                                           .scan = p->spec.denoise.scan,
                                           .report = &p->report};
    if (dn_input_open(&p->input, &reading, err))
        return err->status;
    *duration = clip_seconds(&p->input);
    p->spec.start = lead_in_start(p, lead_in);
    if (dn_input_trim(&p->input, p->spec.start, NAN, err) ||
        dn_reference_open(&p->guide, &p->input, &p->spec, err))
        return err->status;
    const struct dn_source_setup setup = {.spec = &p->spec,
                                          .input = &p->input,
                                          .guide = p->guide.video ? &p->guide : NULL,
                                          .stream = p->run->stream,
                                          .threads = p->threads,
                                          .preview = true,
                                          .on_decoded = keep_before,
                                          .on_filtered = keep_noise,
                                          .context = p};
    return dn_source_open(&p->source, &setup, err);
}

static enum dn_status take_after(struct preview *p, struct dn_error *err)
{
    AVFrame *after = p->pictures[AFTER].frame, *next = p->pictures[DIFFERENCE].frame;
    for (bool done = false; !done && !is_wanted(p, after);) {
        if (dn_source_next(p->source, next, &done, err))
            return err->status;
        if (!done) {
            av_frame_unref(after);
            av_frame_move_ref(after, next);
        }
    }
    return DN_OK;
}

/* Where the picture stands still, or ends before the sound, its last frame may lie far back. */
static enum dn_status find_frames(struct preview *p, double *duration, struct dn_error *err)
{
    const AVFrame *after = p->pictures[AFTER].frame;
    for (int lead_in = LEAD_IN_FRAMES; lead_in <= MAX_LEAD_IN_FRAMES; lead_in *= 2) {
        if (open_input(p, lead_in, duration, err) || take_after(p, err))
            return err->status;
        const double end = after->buf[0] ? fmax(end_of(p, after), *duration) : *duration;
        if (!after->buf[0] && p->spec.start == 0)
            return dn_fail(err, DN_INPUT_UNREADABLE, "the input has no frame that can be shown");
        if (!(p->time <= end + SLACK_SECONDS))
            return refuse_time(p, end, err);
        if (after->buf[0]) {
            *duration = p->input.splices ? NAN : *duration; /* it is that of one recording */
            return DN_OK;
        }
        close_input(p);
    }
    return refuse_time(p, NAN, err);
}

/* Whatever can be shown is, with a warning. That is a second try, as concealing is slow. */
static enum dn_status find_frames_anyhow(struct preview *p, double *duration, struct dn_error *err)
{
    const enum dn_status status = find_frames(p, duration, err);
    if (status != DN_INPUT_CORRUPT && status != DN_INPUT_TRUNCATED && status != DN_FORMAT_CHANGED)
        return status;
    close_input(p);
    p->spec.on_damage = DN_DAMAGE_CONCEAL;
    p->spec.on_format_change = DN_FORMAT_CHANGE_SCALE;
    return find_frames(p, duration, err);
}

static void display_one(const void *context, int index, int thread)
{
    (void)thread;
    struct preview *p = (struct preview *)context;
    struct picture *picture = &p->pictures[index];
    if (picture->frame->buf[0])
        dn_display(&picture->rgb, &p->input, picture->frame, FFMAX(p->threads / 2, 1),
                   &picture->error);
    else
        dn_fail_memory(&picture->error);
}

static void encode_one(const void *context, int index, int thread)
{
    (void)thread;
    struct picture *all = ((struct preview *)context)->pictures, *picture = &all[index];
    if (index != DIFFERENCE || !dn_rgb_difference(&picture->rgb, &all[BEFORE].rgb, &all[AFTER].rgb,
                                                  DIFFERENCE_GAIN, &picture->error))
        dn_rgb_to_png(&picture->rgb, &picture->png, &picture->png_size, &picture->error);
}

static enum dn_status for_pictures(struct preview *p, int count, dn_task_fn *run,
                                   struct dn_error *err)
{
    struct dn_pool *pool;
    if (dn_pool_open(&pool, count, err))
        return err->status;
    dn_pool_run(pool, count, run, p);
    dn_pool_close(pool);
    for (int i = 0; i < count; i++)
        if (p->pictures[i].error.status)
            return (*err = p->pictures[i].error).status;
    return DN_OK;
}

static json_t *describe(const struct preview *p, double duration)
{
    const struct picture *after = &p->pictures[AFTER];
    const double time = dn_input_seconds(&p->input, after->frame->pts);
    return json_pack("{s:o, s:o, s:i, s:i, s:o, s:b, s:i, s:s, s:o, s:{s:o}}", "time",
                     dn_json_number(round(time * 1e6) / 1e6), "duration", dn_json_number(duration),
                     "width", after->rgb.width, "height", after->rgb.height, "noise",
                     dn_describe_noise(&p->input.picture.format, &p->totals), "tone_mapped",
                     dn_display_is_hdr(&p->input), "difference_gain", DIFFERENCE_GAIN, "device",
                     p->run->stream->device.name, "decoder",
                     dn_describe_decoder(&p->input, &p->totals), "seconds", "total",
                     dn_json_number(round((dn_clock_seconds() - p->began) * 1000) / 1000));
}

static enum dn_status make(struct preview *p, dn_preview_fn *deliver, json_t **result,
                           struct dn_error *err)
{
    for (int i = 0; i < DN_PREVIEW_FILES; i++)
        if (!(p->pictures[i].frame = av_frame_alloc()))
            return dn_fail_memory(err);
    double duration = NAN;
    if (find_frames_anyhow(p, &duration, err))
        return err->status;
    dn_source_abandon(p->source, &(struct dn_error){.status = DN_CANCELED});
    p->totals.on_hardware = dn_source_totals(p->source).on_hardware;
    if (for_pictures(p, DIFFERENCE, display_one, err) ||
        for_pictures(p, DN_PREVIEW_FILES, encode_one, err))
        return err->status;
    for (int i = 0; i < DN_PREVIEW_FILES; i++)
        if (deliver(p->run->context, dn_preview_names[i], p->pictures[i].png,
                    p->pictures[i].png_size, err))
            return err->status;
    *result = describe(p, duration);
    return DN_OK;
}

enum dn_status dn_pipeline_preview(const struct dn_run *run, dn_preview_fn *deliver,
                                   struct dn_outcome *outcome, struct dn_error *err)
{
    struct preview p = {
        .run = run,
        .spec = *run->spec,
        .time = run->spec->start,
        .began = dn_clock_seconds(),
        .threads = run->codec_threads > 0 ? run->codec_threads : dn_core_count(),
        .report = {.cancel = run->cancel,
                   .on_log = run->on_log,
                   .context = run->context,
                   .lock = PTHREAD_MUTEX_INITIALIZER},
    };
    dn_report_attach(&p.report);
    dn_meter_start(&p.meter, run, &p.report);
    *outcome = (struct dn_outcome){0};
    const enum dn_status status = make(&p, deliver, &outcome->result, err);
    close_input(&p);
    for (struct picture *picture = p.pictures; picture < p.pictures + DN_PREVIEW_FILES; picture++) {
        av_frame_free(&picture->frame);
        av_free(picture->rgb.samples);
        av_free(picture->png);
    }
    dn_meter_stop(&p.meter);
    dn_report_attach(NULL);
    outcome->warnings = dn_describe_warnings(&p.report);
    return status;
}
