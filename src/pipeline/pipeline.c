/* A job from its first check to its verified output. The calling thread encodes. */
#include "pipeline/pipeline.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "filter/denoiser.h"
#include "job/json.h"
#include "media/hardware.h"
#include "media/integrity.h"
#include "media/verify.h"
#include "pipeline/describe.h"
#include "pipeline/meter.h"

struct job {
    const struct dn_run *run;
    const struct dn_spec *spec;
    struct dn_paths paths;
    int threads;
    bool to_pipe;
    struct dn_report report;
    struct dn_meter meter;
    struct dn_input input, guide;
    AVBufferRef *hardware; /* for NVENC */
    struct dn_plan plan;
    int fd; /* the output's, or -1 */
    struct dn_writer *writer;
    struct dn_source *source;
    struct dn_source_totals totals;
    pthread_t closer;
    bool closing; /* closer has the source */
    AVFrame *frame;
    double began, probe_seconds, encode_seconds, finish_seconds, verify_seconds;
};

void dn_pipeline_init(void)
{
    dn_report_init();
}

static struct job *new_job(const struct dn_run *run)
{
    const struct dn_spec *spec = run->spec;
    struct job *job = av_mallocz(sizeof *job);
    if (!job)
        return NULL;
    job->run = run;
    job->spec = spec;
    job->paths = (struct dn_paths){run->roots,      spec->input,    spec->output,
                                   spec->overwrite, spec->sequence, run->tag};
    job->threads = run->codec_threads > 0 ? run->codec_threads : dn_core_count();
    job->to_pipe = !run->roots && !strcmp(spec->output, "-");
    job->report = (struct dn_report){.cancel = run->cancel,
                                     .on_log = run->on_log,
                                     .context = run->context,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    job->fd = -1;
    job->began = dn_clock_seconds();
    dn_report_attach(&job->report);
    dn_meter_start(&job->meter, run, &job->report);
    return job;
}

static enum dn_status end_job(struct job *job, enum dn_status status, struct dn_outcome *outcome,
                              struct dn_error *err)
{
    /* A file that is still being copied looks cut off or damaged. */
    struct dn_error changed;
    if (status && status != DN_CANCELED && dn_input_check_unchanged(&job->input, &changed)) {
        *err = changed;
        status = changed.status;
    }
    if (job->closing)
        pthread_join(job->closer, NULL);
    else
        dn_source_close(job->source);
    av_frame_free(&job->frame);
    dn_writer_close(job->writer);
    if (job->fd > STDOUT_FILENO && close(job->fd) && !status)
        status = dn_fail_errno(err, errno, "cannot write the output");
    if (job->fd > STDOUT_FILENO && status)
        dn_output_discard(&job->paths);
    dn_plan_close(&job->plan);
    av_buffer_unref(&job->hardware);
    dn_input_close(&job->guide);
    dn_input_close(&job->input);
    dn_meter_stop(&job->meter);
    dn_report_attach(NULL);
    outcome->warnings = dn_describe_warnings(&job->report);
    if (status) {
        json_decref(outcome->result);
        outcome->result = NULL;
    }
    av_free(job);
    return status;
}

static enum dn_status open_input(struct job *job, bool still, struct dn_error *err)
{
    const struct dn_spec *spec = job->spec;
    const struct dn_input_setup setup = {.roots = job->run->roots,
                                         .path = spec->input,
                                         .sequence = spec->sequence,
                                         .still = still,
                                         .scan = spec->denoise.scan,
                                         .report = &job->report};
    /* A part may well end before the cut. */
    const bool must_be_whole = spec->on_damage == DN_DAMAGE_FAIL && isnan(spec->duration);
    if (dn_input_open(&job->input, &setup, err) ||
        (must_be_whole && dn_input_check_whole(&job->input, err)) ||
        dn_input_trim(&job->input, spec->start, spec->duration, err))
        return err->status;
    return dn_reference_open(&job->guide, &job->input, spec, err);
}

static enum dn_status make_plan(struct job *job, struct dn_stream *stream, struct dn_error *err)
{
    const struct dn_spec *spec = job->spec;
    char output_key[DN_PATH_MAX];
    const struct dn_container *container;
    if (dn_paths_check(&job->paths, output_key, err))
        return err->status;
    /* What is wrong with the input matters more than an unknown extension. */
    dn_container_find(spec->output, &container, err);
    if (open_input(job, container && container->traits & DN_STILL, err) ||
        dn_container_find(spec->output, &container, err))
        return err->status;
    if (stream && spec->encode.codec && dn_recipe_named(spec->encode.codec)->traits & DN_NVENC)
        job->hardware = dn_hardware_open(stream);
    const struct dn_plan_setup setup = {
        &job->input,  container,    &spec->encode, job->to_pipe, dn_output_is_sequence(&job->paths),
        job->threads, job->hardware};
    const enum dn_status status = dn_plan_make(&job->plan, &setup, err);
    job->probe_seconds = dn_clock_seconds() - job->began;
    return status;
}

/* Has the filter say whether it takes such pictures, which needs no particular device. */
static enum dn_status check_filter(const struct job *job, struct dn_error *err)
{
    struct dn_stream stream = {0};
    size_t bytes;
    if (dn_device_find("cpu", &stream.device, err))
        return err->status;
    const struct dn_picture *picture = &job->input.picture;
    const struct dn_denoiser_setup setup = {&stream, &job->spec->denoise, picture->format,
                                            picture->interlaced};
    return dn_denoiser_measure(&setup, &bytes, err);
}

enum dn_status dn_pipeline_plan(const struct dn_run *run, struct dn_outcome *outcome,
                                struct dn_error *err)
{
    *outcome = (struct dn_outcome){0};
    struct job *job = new_job(run);
    if (!job)
        return dn_fail_memory(err);
    if (make_plan(job, NULL, err) || check_filter(job, err))
        return end_job(job, err->status, outcome, err);
    outcome->result = dn_describe_plan(&job->plan);
    return end_job(job, DN_OK, outcome, err);
}

static enum dn_status open_stages(struct job *job, struct dn_error *err)
{
    const AVCodecContext *encoder = job->plan.encoder.context;
    if (job->to_pipe)
        job->fd = STDOUT_FILENO;
    else if (dn_output_create(&job->paths, &job->fd, err))
        return err->status;
    job->frame = av_frame_alloc();
    if (!job->frame)
        return dn_fail_memory(err);
    if (dn_writer_open(&job->writer, &job->plan, &job->paths, job->fd, err))
        return err->status;
    const bool raw = dn_container_is_y4m(job->plan.container);
    const struct dn_source_setup setup = {
        .spec = job->spec,
        .input = &job->input,
        .guide = job->guide.video ? &job->guide : NULL,
        .stream = job->run->stream,
        .threads = job->threads,
        .tight = raw,
        .encoder_is_slow = !raw && encoder->codec_id != AV_CODEC_ID_RAWVIDEO,
        .device_frames = encoder->hw_frames_ctx,
        .on_other = dn_writer_copy,
        .context = job->writer,
    };
    return dn_source_open(&job->source, &setup, err);
}

static enum dn_status write_picture(void *context, AVPacket *packet, struct dn_error *err)
{
    struct job *job = context;
    job->meter.frames_done++;
    return dn_writer_picture(job->writer, packet, err);
}

static enum dn_status refuse_empty(const struct job *job, struct dn_error *err)
{
    if (!job->input.trimmed)
        return dn_fail(err, DN_INPUT_UNREADABLE, "the input has no frame that can be shown");
    dn_fail(err, DN_INVALID_FIELD, "the input has no frame in the part that starts at %g s",
            job->spec->start);
    return dn_blame(err, "/start");
}

static void rest(const struct job *job)
{
    const _Atomic double *until = job->run->rest_until;
    while (until && dn_clock_seconds() < *until && !dn_report_stopped(&job->report))
        usleep(5000);
}

static void *close_source(void *source)
{
    dn_source_close(source);
    return NULL;
}

/* Taking NVDEC down can last as long as the encoder's last frames, so the two go side by side. */
static void retire_source(struct job *job)
{
    job->totals = dn_source_totals(job->source);
    job->closing = !pthread_create(&job->closer, NULL, close_source, job->source);
}

static enum dn_status encode_all(struct job *job, struct dn_error *err)
{
    dn_meter_enter(&job->meter, DN_PHASE_DENOISING, job->input.frames_total);
    for (bool done = false; !done;) {
        if (dn_source_next(job->source, job->frame, &done, err))
            return err->status;
        rest(job);
        if (done)
            retire_source(job);
        const double began = dn_clock_seconds();
        if (dn_encoder_send(&job->plan.encoder, done ? NULL : job->frame, write_picture, job, err))
            return done ? err->status : dn_source_abandon(job->source, err);
        job->encode_seconds += dn_clock_seconds() - began;
        job->meter.frames_taken = job->plan.encoder.sent;
    }
    return job->plan.encoder.sent ? DN_OK : refuse_empty(job, err);
}

static enum dn_status finish(struct job *job, struct dn_error *err)
{
    const double began = dn_clock_seconds();
    dn_meter_enter(&job->meter, DN_PHASE_FINISHING, job->plan.encoder.sent);
    if (dn_input_check_unchanged(&job->input, err) || dn_writer_finish(job->writer, err))
        return err->status;
    job->finish_seconds = dn_clock_seconds() - began;
    dn_meter_enter(&job->meter, DN_PHASE_VERIFYING, job->plan.encoder.sent);
    if (!job->to_pipe &&
        dn_verify(&job->plan, &job->paths, job->fd, dn_writer_written(job->writer), err))
        return err->status;
    job->verify_seconds = dn_clock_seconds() - began - job->finish_seconds;
    return dn_report_check(&job->report, err);
}

static json_t *milliseconds(double seconds)
{
    return dn_json_number(round(seconds * 1000) / 1000);
}

static json_t *describe_result(const struct job *job)
{
    const struct dn_source_totals totals = job->totals;
    json_t *result = dn_describe_plan(&job->plan);
    json_object_update_new(
        result,
        json_pack("{s:I, s:I, s:s, s:o, s:o, s:I, s:{s:o, s:o, s:o, s:o, s:o, s:o, s:o}}", "frames",
                  (json_int_t)job->plan.encoder.sent, "size_bytes",
                  (json_int_t)dn_writer_size(job->writer), "device", job->run->stream->device.name,
                  "decoder", dn_describe_decoder(&job->input, &totals), "noise",
                  dn_describe_noise(&job->input.picture.format, &totals), "scenes",
                  (json_int_t)totals.scenes, "seconds", "probe", milliseconds(job->probe_seconds),
                  "decode", milliseconds(totals.decode_seconds), "filter",
                  milliseconds(totals.filter_seconds), "encode", milliseconds(job->encode_seconds),
                  "finish", milliseconds(job->finish_seconds), "verify",
                  milliseconds(job->verify_seconds), "total",
                  milliseconds(dn_clock_seconds() - job->began)));
    return result;
}

enum dn_status dn_pipeline_run(const struct dn_run *run, struct dn_outcome *outcome,
                               struct dn_error *err)
{
    *outcome = (struct dn_outcome){0};
    struct job *job = new_job(run);
    if (!job)
        return dn_fail_memory(err);
    if (make_plan(job, run->stream, err) || open_stages(job, err) || encode_all(job, err) ||
        finish(job, err))
        return end_job(job, err->status, outcome, err);
    outcome->result = describe_result(job);
    return end_job(job, DN_OK, outcome, err);
}

json_t *dn_pipeline_encoders(void)
{
    json_t *names = json_array();
    for (enum dn_codec codec = DN_CODEC_H264; codec < DN_CODEC_COUNT; codec++) {
        const struct dn_recipe *recipe = dn_recipe_named(codec);
        while (recipe && !dn_recipe_codec(recipe, recipe->id))
            recipe = recipe->traits & DN_NVENC ? NULL : dn_recipe_next(recipe->id, recipe);
        if (recipe)
            json_array_append_new(names, json_string(dn_codec_names[codec]));
    }
    return names;
}
