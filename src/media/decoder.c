/* Decoding, in software or on NVDEC. */
#include "media/decoder.h"

#include "media/audit.h"
#include "media/convert.h"
#include "media/damage.h"
#include "media/hardware.h"
#include "media/io.h"
#include "media/units.h"

enum {
    OVERRUN_SECONDS = 5, /* how far behind its picture sound may be stored */
};

struct dn_decoder {
    struct dn_decoder_setup setup;
    struct dn_input *input;
    struct dn_lineage lineage;
    struct dn_watch watch;
    struct dn_audit *audit;
    int64_t unaudited; /* the packet at which the audit failed, or 0 */
    AVCodecContext *context;
    AVPacket *packet;
    struct dn_converter *converter;

    pthread_mutex_t pool_lock;
    AVBufferPool *blocks;
    struct dn_layout layout;

    bool on_hardware, first_sent;
    bool keyed; /* a key frame has been read */
    bool input_done;
    AVRational aspect; /* as the bitstream first had it */
};

static int get_pinned_buffer(AVCodecContext *context, AVFrame *frame, int flags)
{
    struct dn_decoder *decoder = ((struct dn_sent_packet *)context->opaque)->owner;
    if (frame->format != decoder->input->picture.pixels)
        return avcodec_default_get_buffer2(context, frame, flags);
    int width = frame->width, height = frame->height, align[AV_NUM_DATA_POINTERS];
    avcodec_align_dimensions2(context, &width, &height, align);
    pthread_mutex_lock(&decoder->pool_lock);
    if (!decoder->blocks) {
        decoder->layout = dn_layout_make(frame->format, width, height, 64);
        decoder->blocks = dn_pinned_pool(decoder->setup.stream, decoder->layout.bytes);
    }
    const bool attached = decoder->blocks && decoder->layout.width == width &&
                          decoder->layout.height == height &&
                          dn_layout_attach(&decoder->layout, decoder->blocks, frame);
    pthread_mutex_unlock(&decoder->pool_lock);
    return attached ? 0 : avcodec_default_get_buffer2(context, frame, flags);
}

static bool new_context(struct dn_decoder *decoder, const AVCodec *codec)
{
    avcodec_free_context(&decoder->context);
    decoder->context = dn_input_new_decoder(decoder->input, codec);
    if (!decoder->context)
        return false;
    decoder->lineage = (struct dn_lineage){.input = decoder->input, .owner = decoder};
    decoder->context->opaque = dn_lineage_add(&decoder->lineage, NULL);
    decoder->context->err_recognition |= AV_EF_CRCCHECK;
    return true;
}

static void number_packet(struct dn_decoder *decoder, AVPacket *packet)
{
    decoder->context->opaque = dn_lineage_add(&decoder->lineage, packet);
    dn_packet_set_number(decoder->context, packet, decoder->lineage.sent);
    if (dn_units_have_hole(decoder->input->video->codecpar, packet))
        dn_lineage_blame(&decoder->lineage, decoder->lineage.sent);
}

/* Only decoding a frame shows whether the card takes this profile and size. */
static bool open_hardware(struct dn_decoder *decoder)
{
    const struct dn_input *input = decoder->input;
    AVPacket *first = NULL;
    for (size_t i = 0; !first || first->stream_index != input->video->index; i++)
        if (av_fifo_peek(input->read_ahead, &first, 1, i) < 0)
            return false;
    if (!(first->flags & AV_PKT_FLAG_KEY) ||
        !new_context(decoder, dn_hardware_decoder(input->decoder->id)))
        return false;
    decoder->context->extra_hw_frames = decoder->setup.held_frames;
    number_packet(decoder, first);
    if (!dn_hardware_start_decoding(decoder->context, decoder->setup.hardware, first))
        return false;
    if (!decoder->setup.audited || !dn_audit_covers(input->decoder->id))
        return true;
    decoder->audit = dn_audit_open(input->video->codecpar, decoder->setup.hardware, first);
    return decoder->audit;
}

static enum dn_status open_software(struct dn_decoder *decoder, struct dn_error *err)
{
    struct dn_input *input = decoder->input;
    if (!new_context(decoder, input->decoder))
        return dn_fail_memory(err);
    AVCodecContext *context = decoder->context;
    /* Each thread holds a frame. Concealment by frame threads differs from run to run. */
    const int affordable =
        (int)(INT64_C(1) << 28) / (input->picture.format.width * input->picture.format.height);
    context->thread_count =
        decoder->setup.conceal ? 1 : av_clip(FFMIN(decoder->setup.threads, affordable), 1, 16);
    if (input->decoder->capabilities & AV_CODEC_CAP_DR1 &&
        !decoder->setup.stream->device.backend->shares_host_memory) {
        context->get_buffer2 = get_pinned_buffer;
        dn_allow_threaded_callbacks(context);
    }
    if (input->is_y4m && !input->y4m_blocks) {
        input->y4m_blocks = dn_pinned_pool(decoder->setup.stream, input->y4m_frame_bytes);
        dn_io_spread(input->io, decoder->setup.threads);
    }
    dn_av_forget();
    const int code = avcodec_open2(context, NULL, NULL);
    return code < 0 ? dn_fail_av(err, DN_INPUT_UNREADABLE, code, "cannot start the decoder")
                    : DN_OK;
}

enum dn_status dn_decoder_open(struct dn_decoder **out, const struct dn_decoder_setup *setup,
                               struct dn_error *err)
{
    struct dn_decoder *decoder = *out = av_malloc(sizeof *decoder);
    if (!decoder)
        return dn_fail_memory(err);
    *decoder = (struct dn_decoder){
        .setup = *setup,
        .input = setup->input,
        .watch = {.input = setup->input, .lineage = &decoder->lineage, .conceal = setup->conceal},
        .pool_lock = PTHREAD_MUTEX_INITIALIZER,
        .packet = av_packet_alloc()};
    if (!decoder->packet)
        return dn_fail_memory(err);
    decoder->first_sent = decoder->on_hardware = setup->hardware && open_hardware(decoder);
    return decoder->on_hardware ? DN_OK : open_software(decoder, err);
}

void dn_decoder_close(struct dn_decoder *decoder)
{
    if (!decoder)
        return;
    dn_audit_close(&decoder->audit);
    avcodec_free_context(&decoder->context);
    av_packet_free(&decoder->packet);
    av_buffer_pool_uninit(&decoder->blocks);
    dn_converter_close(decoder->converter);
    av_free(decoder);
}

bool dn_decoder_on_hardware(const struct dn_decoder *decoder)
{
    return decoder->on_hardware;
}

/* packet is NULL at the end. */
static void audit(struct dn_decoder *decoder, const AVPacket *packet)
{
    int64_t concealed = 0;
    const bool failed = decoder->audit && !dn_audit_send(decoder->audit, packet, &concealed);
    if (concealed)
        dn_lineage_blame(&decoder->lineage, concealed);
    if (failed && !decoder->unaudited)
        decoder->unaudited = decoder->lineage.sent;
}

/* Damage or a change of format can stop an audit, so that is told only once neither has shown. */
static enum dn_status check_audited(const struct dn_decoder *decoder, struct dn_error *err)
{
    if (!decoder->unaudited || decoder->lineage.decoded < decoder->unaudited)
        return DN_OK;
    return dn_fail(err, DN_GPU_FAILURE, "NVDEC failed near %.3f s",
                   dn_input_seconds(decoder->input, decoder->watch.last_time));
}

/* With frame threads, an error is returned as many packets late as there are other threads. */
static void blame_refused(struct dn_decoder *decoder)
{
    const AVCodecContext *context = decoder->context;
    const int lag = context->active_thread_type & FF_THREAD_FRAME ? context->thread_count - 1 : 0;
    dn_lineage_blame(&decoder->lineage,
                     FFMAX(decoder->lineage.sent - lag, decoder->lineage.decoded + 1));
}

/* Reads the next packet, passing it on if it is not the video's. */
static enum dn_status read_packet(struct dn_decoder *decoder, bool *is_video, struct dn_error *err)
{
    struct dn_input *input = decoder->input;
    AVPacket *packet = decoder->packet;
    *is_video = false;
    if (dn_input_read(input, packet, &decoder->input_done, err))
        return err->status;
    if (decoder->input_done)
        return DN_OK;
    *is_video = packet->stream_index == input->video->index;
    if (dn_watch_packet(&decoder->watch, packet, err))
        return err->status;
    if (*is_video || !decoder->setup.on_other)
        return DN_OK;
    return decoder->setup.on_other(decoder->setup.context, packet, err);
}

static enum dn_status send_packet(struct dn_decoder *decoder, struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    AVPacket *packet = decoder->packet;
    /* On the way to the window, H.264's disposable frames need not be decoded. */
    const bool early = packet->pts != AV_NOPTS_VALUE && packet->pts < input->window_first;
    if (input->decoder->id == AV_CODEC_ID_H264 && input->setup.picture_only)
        decoder->context->skip_frame = early ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    number_packet(decoder, packet);
    const int code = avcodec_send_packet(decoder->context, packet);
    if (code == AVERROR(ENOMEM))
        return dn_fail_memory(err);
    if (code == AVERROR_EXTERNAL && decoder->on_hardware)
        return dn_fail_av(err, DN_GPU_FAILURE, code, "NVDEC failed");
    if (code < 0 && !(packet->flags & AV_PKT_FLAG_CORRUPT))
        blame_refused(decoder);
    audit(decoder, packet);
    return DN_OK;
}

static enum dn_status feed(struct dn_decoder *decoder, struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    bool is_video;
    if (read_packet(decoder, &is_video, err))
        return err->status;
    if (decoder->input_done) {
        if (avcodec_send_packet(decoder->context, NULL) < 0)
            blame_refused(decoder);
        audit(decoder, NULL);
        return DN_OK;
    }
    if (!is_video || !decoder->packet->size)
        return DN_OK;
    decoder->keyed |= decoder->packet->flags & AV_PKT_FLAG_KEY;
    if (!decoder->keyed && input->demuxer->iformat->flags & AVFMT_TS_DISCONT) {
        if (decoder->watch.read_time >= input->window_first)
            dn_warn_once(input->setup.report, "leading_frames_dropped",
                         "the input begins between key frames; what lies before the first one "
                         "cannot be decoded");
        return DN_OK;
    }
    if (!decoder->first_sent)
        return send_packet(decoder, err);
    decoder->first_sent = false;
    return DN_OK;
}

static void set_time(struct dn_decoder *decoder, AVFrame *frame)
{
    const struct dn_input *input = decoder->input;
    const int64_t nominal =
        FFMAX(av_rescale_q(1, av_inv_q(input->picture.rate), input->video->time_base), 1);
    if (DN_FRAME_DURATION(frame) <= 0 || DN_FRAME_DURATION(frame) > INT_MAX)
        DN_FRAME_DURATION(frame) = nominal;
    const int64_t stated = frame->best_effort_timestamp;
    const bool usable = stated > -(INT64_C(1) << 60) && stated < INT64_C(1) << 60;
    /* MXF's frames are evenly spaced, whatever an index with no reordering in it suggests. */
    const bool even =
        decoder->watch.decoded && !decoder->setup.conceal && dn_input_is(input, "mxf");
    frame->pts = usable && !even ? stated - input->delay : decoder->watch.next_time;
    if (decoder->watch.decoded && frame->pts <= decoder->watch.last_time) {
        frame->pts = decoder->watch.last_time + 1;
        dn_warn_once(decoder->input->setup.report, "timestamps_repaired",
                     "the frame at %.3f s was not after the one before it, and was moved",
                     dn_input_seconds(input, frame->pts));
    }
}

static enum dn_status conform(struct dn_decoder *decoder, AVFrame *frame, struct dn_error *err)
{
    const struct dn_picture *picture = &decoder->input->picture;
    const AVFrame *first = picture->first;
    const bool on_device = frame->format == AV_PIX_FMT_CUDA;
    const enum AVPixelFormat pixels = on_device ? dn_hardware_pixels(frame) : frame->format;
    const bool resized = frame->width != first->width || frame->height != first->height;
    const bool reranged = frame->color_range && first->color_range
                              ? frame->color_range != first->color_range
                              : dn_pixels_are_jpeg(pixels) && !dn_pixels_are_jpeg(first->format);
    if (decoder->watch.shown == 1)
        decoder->aspect = frame->sample_aspect_ratio;
    if (!resized && frame->sample_aspect_ratio.num &&
        av_cmp_q(frame->sample_aspect_ratio, decoder->aspect))
        dn_warn_once(decoder->input->setup.report, "aspect_changed",
                     "the pixel aspect changes at %.3f s, and the output keeps the first",
                     dn_input_seconds(decoder->input, frame->pts));
    if (resized || reranged || !dn_pixels_equivalent(pixels, first->format)) {
        dn_fail(err, DN_FORMAT_CHANGED, "%s %.3f s the picture changes from %dx%d %s to %dx%d %s",
                decoder->watch.shown == 1 ? "by" : "at",
                dn_input_seconds(decoder->input, frame->pts), first->width, first->height,
                av_get_pix_fmt_name(first->format), frame->width, frame->height,
                av_get_pix_fmt_name(pixels));
        if (!decoder->setup.scale)
            return dn_fail(err, DN_FORMAT_CHANGED,
                           "%s; set on_format_change to scale to convert it to the first",
                           err->message);
        dn_warn_once(decoder->input->setup.report, "format_scaled",
                     "%.300s, and was converted back", err->message);
    }
    if (decoder->input->setup.scan != DN_SCAN_AUTO)
        dn_frame_set_fields(frame, picture->interlaced, picture->top_first);
    if (on_device || (!resized && !reranged && pixels == picture->pixels))
        return DN_OK;
    AVFrame like = *first;
    like.format = picture->pixels;
    if (!decoder->converter &&
        dn_converter_open(&decoder->converter, &like, decoder->setup.threads, err))
        return err->status;
    return dn_convert(decoder->converter, frame, err);
}

/* After the window's last frame, other streams may still have packets that belong in it. */
static enum dn_status read_overrun(struct dn_decoder *decoder, struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    const int64_t limit = input->window_end + av_rescale_q(OVERRUN_SECONDS, (AVRational){1, 1},
                                                           input->video->time_base);
    bool is_video;
    while (decoder->setup.on_other && input->stream_count > 1 && !decoder->input_done &&
           decoder->watch.read_time < limit)
        if (read_packet(decoder, &is_video, err))
            return err->status;
    return DN_OK;
}

static enum dn_status watch_frame(struct dn_decoder *decoder, AVFrame *frame, struct dn_error *err)
{
    set_time(decoder, frame);
    if (frame->pts >= decoder->input->window_end && !decoder->input_done)
        audit(decoder, NULL);
    const int64_t number = dn_frame_number(frame), sent = decoder->lineage.sent;
    return dn_watch_frame(&decoder->watch, frame, number > 0 && number <= sent ? number : sent,
                          err);
}

enum dn_status dn_decoder_next(struct dn_decoder *decoder, AVFrame *frame, bool *done,
                               struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    for (*done = false; !dn_report_check(input->setup.report, err);) {
        const int code = avcodec_receive_frame(decoder->context, frame);
        if (code == AVERROR_EOF || (code == AVERROR(EAGAIN) && decoder->input_done)) {
            *done = true;
            return dn_watch_end(&decoder->watch, err) ? err->status : check_audited(decoder, err);
        }
        if (code == AVERROR(EAGAIN)) {
            if (feed(decoder, err))
                break;
        } else if (code < 0) {
            blame_refused(decoder);
        } else if (watch_frame(decoder, frame, err)) {
            break;
        } else if (frame->pts >= input->window_end) {
            *done = true;
            return read_overrun(decoder, err);
        } else if (frame->pts >= input->window_first) {
            return conform(decoder, frame, err) ? err->status : check_audited(decoder, err);
        }
    }
    return err->status;
}
