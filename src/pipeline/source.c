/* The decoding and filtering threads. */
#include "pipeline/source.h"

#include <inttypes.h>

#include "base/clock.h"
#include "media/audit.h"
#include "media/hardware.h"
#include "pipeline/transfer.h"

struct stage {
    pthread_t thread;
    bool started;
    struct dn_frame_queue queue; /* of what it makes */
    AVFrame *frame;
    double seconds;
};

struct feed {
    struct dn_source *source;
    struct stage stage;
    struct dn_decoder *decoder;
    struct dn_transfer upload;
    AVBufferRef *hardware;
    AVFrame *taken; /* the filter's */
};

struct dn_source {
    struct dn_source_setup setup;
    struct dn_report *report;
    struct feed picture, guide;
    struct stage filter;
    struct dn_denoiser *denoiser;
    struct dn_transfer download;

    /* What the frames inside the denoiser were: their properties, and their pixels if some are
     * carried past it. */
    AVFrame **inside;
    int capacity;
    int64_t pushed, pulled;

    pthread_mutex_t lock;
    struct dn_error error; /* the first */
    bool finished;
};

static void end_all(struct dn_source *source)
{
    source->report->stop = true;
    dn_frame_queue_end(&source->picture.stage.queue);
    dn_frame_queue_end(&source->guide.stage.queue);
    dn_frame_queue_end(&source->filter.queue);
}

static void give_up(struct dn_source *source, const struct dn_error *err)
{
    pthread_mutex_lock(&source->lock);
    if (!source->error.status)
        source->error = *err;
    pthread_mutex_unlock(&source->lock);
    end_all(source);
}

static enum dn_status blame_guide(struct dn_error *err)
{
    dn_fail(err, err->status, "the reference clip: %.900s", err->message);
    return dn_blame(err, "/denoise/reference");
}

static void *run_feed(void *context)
{
    struct feed *feed = context;
    struct stage *stage = &feed->stage;
    struct dn_error err;
    dn_report_attach(feed->source->report);
    for (bool done = false; !done;) {
        const double began = dn_clock_seconds();
        if (dn_decoder_next(feed->decoder, stage->frame, &done, &err)) {
            if (feed == &feed->source->guide && err.status != DN_CANCELED)
                blame_guide(&err);
            give_up(feed->source, &err);
            break;
        }
        stage->seconds += dn_clock_seconds() - began;
        feed->source->report->work++;
        if (!done && feed == &feed->source->picture && feed->source->setup.on_decoded)
            feed->source->setup.on_decoded(feed->source->setup.context, stage->frame);
        done = done || !dn_frame_queue_push(&stage->queue, stage->frame);
    }
    dn_frame_queue_end(&stage->queue);
    return NULL;
}

static enum dn_status pull_ready(struct dn_source *source, struct dn_error *err)
{
    AVFrame *out = source->filter.frame;
    while (dn_denoiser_ready(source->denoiser)) {
        const double began = dn_clock_seconds();
        AVFrame *was = source->inside[source->pulled++ % source->capacity];
        struct dn_image image;
        if (dn_download_begin(&source->download, was, out, &image, err))
            return err->status;
        dn_denoiser_pull(source->denoiser, &image);
        if (source->setup.on_filtered)
            source->setup.on_filtered(source->setup.context, was, source->denoiser);
        if (dn_download_end(&source->download, out, err))
            return err->status;
        if (av_frame_copy_props(out, was) < 0)
            return dn_fail_memory(err);
        av_frame_unref(was);
        source->filter.seconds += dn_clock_seconds() - began;
        if (dn_report_check(source->report, err) ||
            !dn_frame_queue_push(&source->filter.queue, out))
            return dn_fail(err, DN_CANCELED, "the job was canceled");
    }
    return DN_OK;
}

static enum dn_status take_guide(struct dn_source *source, struct dn_image *image,
                                 struct dn_error *err)
{
    struct feed *guide = &source->guide;
    if (dn_frame_queue_pop(&guide->stage.queue, guide->taken))
        return dn_upload_begin(&guide->upload, guide->taken, image, err);
    dn_fail(err, DN_INPUT_TRUNCATED, "it ends after %" PRId64 " frames, before the input does",
            source->pushed - 1);
    return blame_guide(err);
}

static enum dn_status push_frame(struct dn_source *source, AVFrame *frame, struct dn_error *err)
{
    const double began = dn_clock_seconds();
    AVFrame *was = source->inside[source->pushed++ % source->capacity];
    const struct dn_input *input = source->setup.input;
    const bool carries = dn_pixels_carried_plane(input->picture.pixels) >= 0;
    if ((carries ? av_frame_ref(was, frame) : av_frame_copy_props(was, frame)) < 0)
        return dn_fail_memory(err);
    struct dn_image image, guide;
    if (dn_upload_begin(&source->picture.upload, frame, &image, err) ||
        (source->setup.guide && take_guide(source, &guide, err)))
        return err->status;
    dn_denoiser_push(source->denoiser, &image, source->setup.guide ? &guide : NULL,
                     dn_input_beat(input, dn_input_seconds(input, was->pts)));
    dn_upload_end(&source->picture.upload);
    if (source->setup.guide)
        dn_upload_end(&source->guide.upload);
    source->filter.seconds += dn_clock_seconds() - began;
    return DN_OK;
}

static enum dn_status filter_all(struct dn_source *source, struct dn_error *err)
{
    struct feed *picture = &source->picture;
    while (dn_frame_queue_pop(&picture->stage.queue, picture->taken))
        if (dn_report_check(source->report, err) || push_frame(source, picture->taken, err) ||
            pull_ready(source, err))
            return err->status;
    if (dn_report_check(source->report, err))
        return err->status;
    dn_denoiser_finish(source->denoiser);
    return pull_ready(source, err) ? err->status : dn_stream_wait(source->setup.stream, err);
}

static void *run_filter(void *context)
{
    struct dn_source *source = context;
    struct dn_error err;
    if (filter_all(source, &err))
        give_up(source, &err);
    dn_frame_queue_end(&source->guide.stage.queue); /* it may be the longer */
    dn_frame_queue_end(&source->filter.queue);
    return NULL;
}

enum dn_status dn_reference_open(struct dn_input *guide, const struct dn_input *input,
                                 const struct dn_spec *spec, struct dn_error *err)
{
    struct dn_input_setup setup = input->setup;
    setup.path = dn_denoise_reference(&spec->denoise);
    *guide = (struct dn_input){0};
    if (!setup.path)
        return DN_OK;
    if (dn_input_open(guide, &setup, err) || dn_input_trim(guide, spec->start, spec->duration, err))
        return blame_guide(err);
    const struct dn_picture *a = &input->picture, *b = &guide->picture;
    if (a->format.width == b->format.width && a->format.height == b->format.height &&
        a->format.depth == b->format.depth && dn_pixels_same_grid(a->pixels, b->pixels))
        return DN_OK;
    dn_fail(err, DN_INVALID_FIELD, "it is %dx%d %s, and must be %dx%d %s like the input",
            b->format.width, b->format.height, av_get_pix_fmt_name(b->pixels), a->format.width,
            a->format.height, av_get_pix_fmt_name(a->pixels));
    return blame_guide(err);
}

/* NVDEC takes a tenth of a second to start and is about as fast as 16 free cores, so it pays where
 * the cores are wanted for longer than that. It conceals damage in its own way, and never scales.
 */
static bool wants_hardware(const struct dn_source_setup *setup, const struct dn_input *input)
{
    const struct dn_spec *spec = setup->spec;
    const double least_clip_pixels = 100.0 * 1920 * 1080, least_preview_pixels = 1280 * 720;
    const double pixels = (double)input->picture.format.width * input->picture.format.height;
    if (spec->decoder == DN_DECODER_SOFTWARE || spec->on_damage || spec->on_format_change ||
        !dn_hardware_matches(input))
        return false;
    if (spec->decoder == DN_DECODER_NVDEC)
        return true;
    if (setup->preview)
        return pixels >= least_preview_pixels;
    return dn_audit_covers(input->decoder->id) && (setup->encoder_is_slow || setup->threads < 8) &&
           (input->frames_total < 0 || (double)input->frames_total * pixels >= least_clip_pixels);
}

static bool init_stage(struct stage *stage)
{
    stage->frame = av_frame_alloc();
    return dn_frame_queue_init(&stage->queue) && stage->frame;
}

static enum dn_status open_feed(struct dn_source *source, struct feed *feed, struct dn_input *input,
                                struct dn_error *err)
{
    const struct dn_source_setup *setup = &source->setup;
    const struct dn_picture *picture = &input->picture;
    const struct dn_layout layout = dn_layout_make(picture->pixels, picture->format.width,
                                                   picture->format.height, input->is_y4m ? 1 : 64);
    feed->source = source;
    feed->taken = av_frame_alloc();
    if (!feed->taken)
        return dn_fail_memory(err);
    if (dn_upload_open(&feed->upload, setup->stream, &layout, err))
        return err->status;
    if (feed->upload.copier.handle && wants_hardware(setup, input))
        feed->hardware = dn_hardware_open(&feed->upload.copier);
    const struct dn_decoder_setup decoding = {
        .input = input,
        .stream = setup->stream,
        .hardware = feed->hardware,
        .audited = !setup->preview,
        .held_frames = DN_QUEUE_FRAMES + DN_UPLOAD_SLOTS + 2 + setup->preview,
        .threads = setup->threads,
        .conceal = setup->spec->on_damage == DN_DAMAGE_CONCEAL,
        .scale = setup->spec->on_format_change == DN_FORMAT_CHANGE_SCALE,
        .on_other = input == setup->input ? setup->on_other : NULL,
        .context = setup->context,
    };
    return dn_decoder_open(&feed->decoder, &decoding, err);
}

static enum dn_status open_filter(struct dn_source *source, struct dn_error *err)
{
    const struct dn_source_setup *setup = &source->setup;
    const struct dn_picture *picture = &setup->input->picture;
    const struct dn_denoiser_setup denoising = {setup->stream, &setup->spec->denoise,
                                                picture->format, picture->interlaced};
    const struct dn_layout layout = dn_layout_make(picture->pixels, picture->format.width,
                                                   picture->format.height, setup->tight ? 1 : 64);
    if (dn_denoiser_open(&source->denoiser, &denoising, err) ||
        dn_download_open(&source->download, setup->stream, &layout, setup->device_frames, err))
        return err->status;
    const int capacity = dn_denoiser_delay(source->denoiser) + 1;
    source->inside = av_calloc(capacity, sizeof(AVFrame *));
    if (!source->inside)
        return dn_fail_memory(err);
    for (; source->capacity < capacity; source->capacity++)
        if (!(source->inside[source->capacity] = av_frame_alloc()))
            return dn_fail_memory(err);
    return DN_OK;
}

static enum dn_status start(struct stage *stage, void *(*run)(void *), void *context,
                            struct dn_error *err)
{
    const int cause = pthread_create(&stage->thread, NULL, run, context);
    stage->started = !cause;
    return cause ? dn_fail_errno(err, cause, "cannot start a thread") : DN_OK;
}

enum dn_status dn_source_open(struct dn_source **out, const struct dn_source_setup *setup,
                              struct dn_error *err)
{
    struct dn_source *source = *out = av_malloc(sizeof *source);
    if (!source)
        return dn_fail_memory(err);
    *source = (struct dn_source){
        .setup = *setup, .report = setup->input->setup.report, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!init_stage(&source->picture.stage) || !init_stage(&source->guide.stage) ||
        !init_stage(&source->filter))
        return dn_fail_memory(err);
    if (open_feed(source, &source->picture, setup->input, err) ||
        start(&source->picture.stage, run_feed, &source->picture, err) ||
        (setup->guide && (open_feed(source, &source->guide, setup->guide, err) ||
                          start(&source->guide.stage, run_feed, &source->guide, err))) ||
        open_filter(source, err) || start(&source->filter, run_filter, source, err))
        return err->status;
    return DN_OK;
}

static void join_all(struct dn_source *source)
{
    struct stage *const stages[] = {&source->filter, &source->picture.stage, &source->guide.stage};
    for (int i = 0; i < 3; i++) {
        if (stages[i]->started)
            pthread_join(stages[i]->thread, NULL);
        stages[i]->started = false;
    }
}

static void free_stage(struct stage *stage)
{
    av_frame_free(&stage->frame);
    dn_frame_queue_free(&stage->queue);
}

/* Frames go before the decoder, and the decoder before the stream that NVDEC works on. */
static void close_feed(struct feed *feed)
{
    struct dn_error ignored;
    if (feed->upload.copier.handle)
        dn_stream_wait(&feed->upload.copier, &ignored);
    free_stage(&feed->stage);
    av_frame_free(&feed->taken);
    dn_decoder_close(feed->decoder);
    av_buffer_unref(&feed->hardware);
    dn_transfer_close(&feed->upload);
}

void dn_source_close(struct dn_source *source)
{
    if (!source)
        return;
    if (!source->finished)
        end_all(source);
    join_all(source);
    dn_transfer_close(&source->download); /* which waits for all work on the device */
    dn_denoiser_close(source->denoiser);
    for (int i = 0; i < source->capacity; i++)
        av_frame_free(&source->inside[i]);
    av_free(source->inside);
    free_stage(&source->filter);
    close_feed(&source->picture);
    close_feed(&source->guide);
    av_free(source);
}

enum dn_status dn_source_next(struct dn_source *source, AVFrame *frame, bool *done,
                              struct dn_error *err)
{
    *done = !dn_frame_queue_pop(&source->filter.queue, frame);
    if (!*done && dn_download_await(&source->download, err))
        return err->status;
    if (!*done && !source->report->stop)
        return DN_OK;
    join_all(source);
    source->finished = true;
    *err = source->error;
    return err->status;
}

enum dn_status dn_source_abandon(struct dn_source *source, struct dn_error *err)
{
    give_up(source, err);
    join_all(source);
    *err = source->error;
    return err->status;
}

struct dn_source_totals dn_source_totals(const struct dn_source *source)
{
    struct dn_source_totals totals = {.on_hardware =
                                          dn_decoder_on_hardware(source->picture.decoder),
                                      .scenes = dn_denoiser_scenes(source->denoiser),
                                      .decode_seconds = source->picture.stage.seconds,
                                      .filter_seconds = source->filter.seconds};
    totals.noise_known = dn_denoiser_noise(source->denoiser, totals.noise);
    return totals;
}
