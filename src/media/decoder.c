/* Decoding, and the judging of damage. */
#include "media/decoder.h"

#include <inttypes.h>

#include "media/convert.h"
#include "media/hardware.h"
#include "media/integrity.h"
#include "media/io.h"

enum {
    SUSPICION_PACKETS = 4, /* how long a gap in a transport stream has to turn out a splice */
    OVERRUN_SECONDS = 5,   /* how far behind its picture sound may be stored */
};

struct dn_decoder {
    struct dn_decoder_setup setup;
    struct dn_input *input;
    struct dn_listener listener;
    AVCodecContext *context;
    AVPacket *packet;
    struct dn_converter *converter;

    pthread_mutex_t pool_lock;
    AVBufferPool *blocks;
    struct dn_layout layout;

    bool on_hardware, first_sent;
    bool keyed; /* a key frame has been read */
    bool input_done;
    int suspicion;                   /* packets to go until a verdict */
    int64_t suspect_time, read_time; /* of packets */
    int64_t packets, key_packet, gap_packet,
        last_dts;        /* the video's, and the latest of two kinds */
    int allowed_packets; /* how far past a key frame the suspect may be a join */
    AVRational aspect;   /* as the bitstream first had it */
    int64_t decoded, shown, last_time, next_time;
};

static int get_pinned_buffer(AVCodecContext *context, AVFrame *frame, int flags)
{
    struct dn_decoder *decoder =
        (struct dn_decoder *)((char *)context->opaque - offsetof(struct dn_decoder, listener));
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
    decoder->context->opaque = &decoder->listener;
    decoder->context->err_recognition |= AV_EF_CRCCHECK;
    return true;
}

/* Only decoding a frame shows whether the card takes this profile and size. */
static bool open_hardware(struct dn_decoder *decoder)
{
    const struct dn_input *input = decoder->input;
    const AVPacket *first = NULL;
    for (size_t i = 0; !first || first->stream_index != input->video->index; i++)
        if (av_fifo_peek(input->read_ahead, &first, 1, i) < 0)
            return false;
    if (!(first->flags & AV_PKT_FLAG_KEY) ||
        !new_context(decoder, dn_hardware_decoder(input->decoder->id)))
        return false;
    decoder->context->extra_hw_frames = decoder->setup.held_frames;
    return dn_hardware_start_decoding(decoder->context, decoder->setup.hardware, first);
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
    decoder->listener.damaged = false;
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
    *decoder = (struct dn_decoder){.setup = *setup,
                                   .input = setup->input,
                                   .listener.report = setup->input->setup.report,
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

/* Turns the failure in err into a warning if the job asks for that. */
static enum dn_status tolerate(struct dn_decoder *decoder, struct dn_error *err)
{
    if (!decoder->setup.conceal)
        return dn_fail(err, err->status, "%s; set on_damage to conceal to go on regardless",
                       err->message);
    dn_warn_once(decoder->listener.report,
                 err->status == DN_INPUT_TRUNCATED ? "input_truncated" : "damage_concealed",
                 "%.390s", err->message);
    return DN_OK;
}

static enum dn_status truncated(struct dn_decoder *decoder, struct dn_error *err)
{
    dn_fail_truncated(decoder->input, decoder->shown, decoder->next_time, err);
    return tolerate(decoder, err);
}

static enum dn_status damaged(struct dn_decoder *decoder, int64_t time, struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    /* A recording may begin anywhere, and a seek lands before the frames that are wanted. */
    if (time < input->window_first || time >= input->window_end ||
        (!decoder->decoded && !input->picture.plain_start))
        return DN_OK;
    if (dn_input_ends_raggedly(decoder->input))
        return truncated(decoder, err);
    if (input->is_still)
        dn_fail(err, DN_INPUT_CORRUPT, "image number %" PRId64 " is damaged",
                input->numbers.first + time);
    else
        dn_fail(err, DN_INPUT_CORRUPT, "the input is damaged near %.3f s",
                dn_input_seconds(input, time));
    return tolerate(decoder, err);
}

/* A packet that the demuxer flags is where the file is cut off, where two recordings were joined,
 * or damage. The next few packets tell which. */
static enum dn_status weigh_suspicion(struct dn_decoder *decoder, bool is_video,
                                      struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    if (decoder->packet->flags & AV_PKT_FLAG_CORRUPT && !decoder->suspicion) {
        decoder->suspicion = SUSPICION_PACKETS;
        decoder->suspect_time = decoder->read_time;
        decoder->allowed_packets =
            SUSPICION_PACKETS + (is_video ? 0 : (int)(av_q2d(input->picture.rate) / 2));
        return DN_OK;
    }
    if (!decoder->suspicion || !is_video || --decoder->suspicion)
        return DN_OK;
    const int64_t us = av_rescale_q(decoder->suspect_time, input->video->time_base, AV_TIME_BASE_Q);
    if (input->splices && llabs(av_sat_sub64(us, input->splice_us) / 2) < AV_TIME_BASE / 2)
        return DN_OK;
    /* The segments of one stream restart their counters at a key frame, with no frame missing. */
    if (dn_input_is(input, "mpegts") && decoder->key_packet > 1 &&
        decoder->packets - decoder->key_packet <= decoder->allowed_packets &&
        (!decoder->gap_packet ||
         decoder->packets - decoder->gap_packet > decoder->allowed_packets + 1))
        return DN_OK;
    return damaged(decoder, decoder->suspect_time, err);
}

static void count_packet(struct dn_decoder *decoder, const AVPacket *packet)
{
    const struct dn_input *input = decoder->input;
    const int64_t step =
        av_rescale_q(3, av_inv_q(input->picture.rate), input->video->time_base) / 2;
    if (FFMAX(packet->pts, packet->dts) != AV_NOPTS_VALUE)
        decoder->read_time = FFMAX(packet->pts, packet->dts);
    if (decoder->packets++ && av_sat_sub64(packet->dts, decoder->last_dts) > step)
        decoder->gap_packet = decoder->packets;
    if (packet->flags & AV_PKT_FLAG_KEY)
        decoder->key_packet = decoder->packets;
    decoder->last_dts = packet->dts;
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
    if (*is_video)
        count_packet(decoder, packet);
    if (weigh_suspicion(decoder, *is_video, err))
        return err->status;
    if (*is_video || !decoder->setup.on_other)
        return DN_OK;
    return decoder->setup.on_other(decoder->setup.context, packet, err);
}

static enum dn_status feed(struct dn_decoder *decoder, struct dn_error *err)
{
    struct dn_input *input = decoder->input;
    const AVPacket *packet = decoder->packet;
    bool is_video;
    if (read_packet(decoder, &is_video, err))
        return err->status;
    if (decoder->input_done) {
        decoder->listener.damaged |= avcodec_send_packet(decoder->context, NULL) < 0;
        return DN_OK;
    }
    if (!is_video || !packet->size)
        return DN_OK;
    decoder->keyed |= packet->flags & AV_PKT_FLAG_KEY;
    if (!decoder->keyed && input->demuxer->iformat->flags & AVFMT_TS_DISCONT) {
        if (decoder->read_time >= input->window_first)
            dn_warn_once(decoder->listener.report, "leading_frames_dropped",
                         "the input begins between key frames; what lies before the first one "
                         "cannot be decoded");
        return DN_OK;
    }
    if (dn_packet_has_hole(input->video->codecpar, packet) &&
        damaged(decoder, decoder->read_time, err))
        return err->status;
    /* On the way to the window, H.264's disposable frames need not be decoded. */
    const bool early = packet->pts != AV_NOPTS_VALUE && packet->pts < input->window_first;
    if (input->decoder->id == AV_CODEC_ID_H264 && input->setup.picture_only)
        decoder->context->skip_frame = early ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    const int code = decoder->first_sent ? 0 : avcodec_send_packet(decoder->context, packet);
    decoder->first_sent = false;
    if (code == AVERROR(ENOMEM))
        return dn_fail_memory(err);
    if (code == AVERROR_EXTERNAL && decoder->on_hardware)
        return dn_fail_av(err, DN_GPU_FAILURE, code, "NVDEC failed");
    decoder->listener.damaged |= code < 0 && !(packet->flags & AV_PKT_FLAG_CORRUPT);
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
    const bool even = decoder->decoded && !decoder->setup.conceal && dn_input_is(input, "mxf");
    frame->pts = usable && !even ? stated - input->delay : decoder->next_time;
    if (decoder->decoded && frame->pts <= decoder->last_time) {
        frame->pts = decoder->last_time + 1;
        dn_warn_once(decoder->listener.report, "timestamps_repaired",
                     "the frame at %.3f s was not after the one before it, and was moved",
                     dn_input_seconds(input, frame->pts));
    }
    decoder->last_time = frame->pts;
    decoder->next_time = frame->pts + DN_FRAME_DURATION(frame);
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
    if (decoder->shown == 1)
        decoder->aspect = frame->sample_aspect_ratio;
    if (!resized && frame->sample_aspect_ratio.num &&
        av_cmp_q(frame->sample_aspect_ratio, decoder->aspect))
        dn_warn_once(decoder->listener.report, "aspect_changed",
                     "the pixel aspect changes at %.3f s, and the output keeps the first",
                     dn_input_seconds(decoder->input, frame->pts));
    if (resized || reranged || !dn_pixels_equivalent(pixels, first->format)) {
        dn_fail(err, DN_FORMAT_CHANGED, "at %.3f s the picture changes from %dx%d %s to %dx%d %s",
                dn_input_seconds(decoder->input, frame->pts), first->width, first->height,
                av_get_pix_fmt_name(first->format), frame->width, frame->height,
                av_get_pix_fmt_name(pixels));
        if (!decoder->setup.scale)
            return dn_fail(err, DN_FORMAT_CHANGED,
                           "%s; set on_format_change to scale to convert it to the first",
                           err->message);
        dn_warn_once(decoder->listener.report, "format_scaled", "%.300s, and was converted back",
                     err->message);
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
           decoder->read_time < limit)
        if (read_packet(decoder, &is_video, err))
            return err->status;
    return DN_OK;
}

static enum dn_status judge_end(struct dn_decoder *decoder, struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    if (decoder->next_time >= input->window_end)
        return DN_OK;
    if (dn_input_is_cut(input) || (input->is_still && decoder->listener.cut) ||
        dn_input_ended_early(input) ||
        ((decoder->suspicion || input->listener.cut) && !dn_input_declares_size(input)))
        return truncated(decoder, err);
    if (decoder->suspicion || input->listener.damaged || decoder->listener.damaged ||
        dn_input_has_late_hole(input))
        return damaged(decoder, decoder->last_time, err);
    const int64_t listed = input->trimmed ? 0 : dn_input_indexed_frames(input);
    if (decoder->packets >= listed)
        return DN_OK;
    dn_fail(err, DN_INPUT_CORRUPT,
            "the input is damaged: %" PRId64 " of the %" PRId64
            " frames that it lists can be found",
            decoder->packets, listed);
    return tolerate(decoder, err);
}

static enum dn_status judge_frame(struct dn_decoder *decoder, const AVFrame *frame,
                                  struct dn_error *err)
{
    const bool logged = atomic_exchange(&decoder->listener.damaged, false);
    const bool flagged = frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT;
    return logged || flagged ? damaged(decoder, frame->pts, err) : DN_OK;
}

enum dn_status dn_decoder_next(struct dn_decoder *decoder, AVFrame *frame, bool *done,
                               struct dn_error *err)
{
    const struct dn_input *input = decoder->input;
    for (*done = false; !dn_report_check(decoder->listener.report, err);) {
        const int code = avcodec_receive_frame(decoder->context, frame);
        if (code == AVERROR_EOF || (code == AVERROR(EAGAIN) && decoder->input_done)) {
            *done = true;
            return judge_end(decoder, err);
        }
        if (code < 0) {
            decoder->listener.damaged |= code != AVERROR(EAGAIN);
            if (code == AVERROR(EAGAIN) && feed(decoder, err))
                break;
            continue;
        }
        set_time(decoder, frame);
        if (judge_frame(decoder, frame, err))
            break;
        decoder->decoded++;
        if (frame->pts >= input->window_end) {
            *done = true;
            return read_overrun(decoder, err);
        }
        if (frame->pts >= input->window_first) {
            decoder->shown++;
            return conform(decoder, frame, err);
        }
    }
    return err->status;
}
