/* Running an encoder. */
#include "media/encoder.h"

#include <libavutil/intreadwrite.h>

#include "media/convert.h"
#include "media/hardware.h"

static void set_colour(const struct dn_target *target, AVCodecContext *context)
{
    const struct dn_picture *source = &target->input->picture;
    const AVFrame *first = source->first;
    const bool rgb = dn_pixels_are_rgb(target->pixels);
    context->color_primaries = first->color_primaries;
    context->color_trc = first->color_trc;
    context->color_range = first->color_range;
    context->colorspace = first->colorspace;
    context->chroma_sample_location = first->chroma_location;
    if (rgb != source->format.rgb) {
        const bool jpeg =
            context->codec_id == AV_CODEC_ID_MJPEG || context->codec_id == AV_CODEC_ID_WEBP;
        context->color_range = rgb ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
        context->colorspace = rgb                                          ? AVCOL_SPC_RGB
                              : jpeg                                       ? AVCOL_SPC_BT470BG
                              : first->color_primaries == AVCOL_PRI_BT2020 ? AVCOL_SPC_BT2020_NCL
                                                                           : AVCOL_SPC_BT709;
    }
    if (dn_pixels_are_jpeg(target->pixels))
        context->color_range = AVCOL_RANGE_JPEG;
    else if (!rgb && !target->same_codec &&
             (context->codec_id == AV_CODEC_ID_PRORES || context->codec_id == AV_CODEC_ID_DNXHD ||
              context->codec_id == AV_CODEC_ID_MPEG2VIDEO || context->codec_id == AV_CODEC_ID_WEBP))
        context->color_range = AVCOL_RANGE_MPEG; /* these have no flag for a full range */
}

static void set_fields(const struct dn_target *target, AVCodecContext *context)
{
    const struct dn_picture *source = &target->input->picture;
    const enum AVFieldOrder stated = target->input->video->codecpar->field_order;
    const bool stated_top = stated == AV_FIELD_TT || stated == AV_FIELD_TB;
    if (!source->interlaced)
        context->field_order = stated || target->input->setup.scan ? AV_FIELD_PROGRESSIVE : stated;
    else if (stated > AV_FIELD_PROGRESSIVE && stated_top == source->top_first)
        context->field_order = stated;
    else
        context->field_order = source->top_first ? AV_FIELD_TT : AV_FIELD_BB;
    if (source->interlaced && target->recipe->traits & DN_FIELDS)
        context->flags |= AV_CODEC_FLAG_INTERLACED_DCT | AV_CODEC_FLAG_INTERLACED_ME;
}

static void set_clock(const struct dn_target *target, AVCodecContext *context)
{
    AVRational rate = target->input->picture.rate;
    const AVRational *allowed = dn_encoder_rates(target->codec);
    if (allowed)
        rate = allowed[av_find_nearest_q_idx(rate, allowed)];
    else if (context->codec_id == AV_CODEC_ID_MPEG4)
        av_reduce(&rate.num, &rate.den, rate.num, rate.den, UINT16_MAX);
    context->framerate = rate;
    context->time_base = av_inv_q(rate);
}

static void configure(struct dn_encoder *encoder, AVDictionary **options)
{
    const struct dn_target *target = &encoder->target;
    const AVFrame *first = target->input->picture.first;
    const AVOutputFormat *muxer =
        target->container->muxer ? av_guess_format(target->container->muxer, NULL, NULL) : NULL;
    AVCodecContext *context = encoder->context;
    context->opaque = &encoder->listener;
    context->width = first->width;
    context->height = first->height;
    context->pix_fmt = target->pixels;
    context->sample_aspect_ratio = first->sample_aspect_ratio;
    /* A thread holds a frame or two, and passing on raw ones is not worth any. */
    const bool raw =
        context->codec_id == AV_CODEC_ID_RAWVIDEO || dn_container_is_y4m(target->container);
    context->thread_count = raw ? 1 : FFMIN(target->threads, 16);
    if (muxer && muxer->flags & AVFMT_GLOBALHEADER)
        context->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    set_clock(target, context);
    set_colour(target, context);
    set_fields(target, context);
    if (target->recipe->set_up)
        target->recipe->set_up(target, context, options);
    if (target->container->traits & DN_NO_REORDERING)
        context->max_b_frames = 0;
}

/* NVENC takes the filter's frames where they lie, unless they must be converted on the host. */
static enum dn_status use_device(struct dn_encoder *encoder, AVBufferRef *hardware,
                                 struct dn_error *err)
{
    AVCodecContext *context = encoder->context;
    if (!hardware)
        return DN_OK;
    context->hw_device_ctx = av_buffer_ref(hardware);
    if (!dn_pixels_equivalent(context->pix_fmt, encoder->target.input->picture.pixels) ||
        dn_pixels_carried_plane(context->pix_fmt) >= 0)
        return DN_OK;
    context->hw_frames_ctx =
        dn_hardware_frames(hardware, context->pix_fmt, context->width, context->height);
    if (!context->hw_frames_ctx)
        return dn_fail(err, DN_GPU_OUT_OF_MEMORY, "cannot take device memory for NVENC");
    context->sw_pix_fmt = context->pix_fmt;
    context->pix_fmt = AV_PIX_FMT_CUDA;
    return DN_OK;
}

static enum dn_status refuse(const struct dn_target *target, int code, struct dn_error *err)
{
    const struct dn_format *format = &target->input->picture.format;
    if (target->recipe->traits & DN_NVENC) {
        /* Consumer cards limit their sessions, and say so as if memory had run out. */
        if (code == AVERROR(ENOMEM))
            return dn_fail_av(err, DN_GPU_OUT_OF_MEMORY, AVERROR(EBUSY),
                              "NVENC has no free session");
        dn_fail_av(err, DN_UNSUPPORTED_FORMAT, code, "%s does not work here", target->codec->name);
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "%.700s. It needs a GPU with NVENC, which cards such as the A100 and H100 "
                       "lack; use the codec %s",
                       err->message, avcodec_get_name(target->codec->id));
    }
    return dn_fail_av(err, DN_UNSUPPORTED_FORMAT, code, "%s cannot encode %dx%d %s",
                      target->codec->name, format->width, format->height,
                      av_get_pix_fmt_name(target->pixels));
}

enum dn_status dn_encoder_open(struct dn_encoder *encoder, const struct dn_target *target,
                               AVBufferRef *hardware, struct dn_error *err)
{
    *encoder = (struct dn_encoder){.target = *target,
                                   .listener.report = target->input->setup.report,
                                   .context = avcodec_alloc_context3(target->codec),
                                   .packet = av_packet_alloc()};
    AVCodecContext *context = encoder->context;
    if (!context || !encoder->packet)
        return dn_fail_memory(err);
    AVDictionary *options = NULL;
    configure(encoder, &options);
    dn_av_forget();
    enum dn_status status =
        target->recipe->traits & DN_NVENC ? use_device(encoder, hardware, err) : DN_OK;
    const int code = status ? 0 : avcodec_open2(context, NULL, &options);
    av_dict_free(&options);
    if (code < 0)
        status = refuse(target, code, err);
    const struct dn_picture *source = &target->input->picture;
    if (status || context->hw_frames_ctx ||
        (target->pixels == source->pixels && context->color_range == source->first->color_range))
        return status;
    const AVFrame like = {.format = target->pixels,
                          .width = context->width,
                          .height = context->height,
                          .color_range = context->color_range,
                          .colorspace = context->colorspace};
    return dn_converter_open(&encoder->converter, &like, target->threads, err);
}

void dn_encoder_close(struct dn_encoder *encoder)
{
    avcodec_free_context(&encoder->context);
    av_packet_free(&encoder->packet);
    dn_converter_close(encoder->converter);
    encoder->converter = NULL;
    for (int i = 0; i < DN_ENCODER_MAX_DELAY; i++)
        av_buffer_unref(&encoder->recent[i].captions);
}

/* Puts an A/53 SEI unit before the first slice of an HEVC packet. */
static int insert_captions(AVPacket *packet, const AVBufferRef *captions)
{
    enum {
        PREFIX_SEI = 39,
        FIRST_NON_SLICE = 32,
        MAX_BYTES = 31 * 3
    };
    const int size = (int)FFMIN(captions->size, MAX_BYTES);
    uint8_t payload[MAX_BYTES + 16] = {4, size + 11,       181, 0, 49, 'G', 'A', '9', '4',
                                       3, 0x40 | size / 3, 0xff};
    memcpy(payload + 12, captions->data, size);
    AV_WB16(payload + 12 + size, 0xff80);
    uint8_t unit[2 * sizeof payload] = {0, 0, 1, PREFIX_SEI << 1, 1};
    int length = 5;
    for (int i = 0; i < size + 14; i++) {
        if (!unit[length - 1] && !unit[length - 2] && payload[i] <= 3)
            unit[length++] = 3;
        unit[length++] = payload[i];
    }
    int at = 0;
    while (at + 5 < packet->size &&
           (AV_RB24(packet->data + at) != 1 || packet->data[at + 3] >> 1 >= FIRST_NON_SLICE))
        at++;
    const int rest = packet->size - at, code = av_grow_packet(packet, length);
    if (code < 0)
        return code;
    unit[4] = packet->data[at + 4]; /* the slice's temporal layer */
    memmove(packet->data + at + length, packet->data + at, rest);
    memcpy(packet->data + at, unit, length);
    return 0;
}

/* Takes off what no longer holds for the frame, and owns up to what the codec cannot carry. */
static enum dn_status sort_side_data(struct dn_encoder *encoder, AVFrame *frame,
                                     struct dn_error *err)
{
    const struct dn_target *target = &encoder->target;
    struct dn_report *report = encoder->listener.report;
    if (av_frame_get_side_data(frame, AV_FRAME_DATA_DYNAMIC_HDR_PLUS) ||
        av_frame_get_side_data(frame, AV_FRAME_DATA_DYNAMIC_HDR_VIVID))
        dn_warn_once(report, "dynamic_hdr_dropped",
                     "HDR10+ or HDR Vivid data cannot be carried; the static HDR values are kept");
    static const enum AVFrameSideDataType stale[] = {
        AV_FRAME_DATA_DYNAMIC_HDR_PLUS, AV_FRAME_DATA_DYNAMIC_HDR_VIVID,
        AV_FRAME_DATA_DOVI_RPU_BUFFER,  AV_FRAME_DATA_DOVI_METADATA,
        AV_FRAME_DATA_SEI_UNREGISTERED, AV_FRAME_DATA_FILM_GRAIN_PARAMS};
    for (size_t i = 0; i < sizeof stale / sizeof *stale; i++)
        av_frame_remove_side_data(frame, stale[i]);
    if (target->input->picture.cmyk)
        av_frame_remove_side_data(frame, AV_FRAME_DATA_ICC_PROFILE);

    struct dn_sent_frame *sent = &encoder->recent[encoder->sent % DN_ENCODER_MAX_DELAY];
    const AVFrameSideData *captions = av_frame_get_side_data(frame, AV_FRAME_DATA_A53_CC);
    av_buffer_unref(&sent->captions);
    if (captions && target->codec->id == AV_CODEC_ID_HEVC)
        sent->captions = av_buffer_ref(captions->buf);
    if (!captions || target->recipe->traits & DN_CAPTIONS || target->input->picture.captioned ||
        target->container->traits & DN_STILL)
        return DN_OK; /* those at the start were the plan's business */
    return dn_fail(err, DN_STREAM_NOT_STORABLE,
                   "closed captions begin at %.3f s, and %s cannot hold them; use h264 or hevc",
                   dn_input_seconds(target->input, frame->pts), target->codec->name);
}

static void note_timing(struct dn_encoder *encoder, AVFrame *frame)
{
    const struct dn_input *input = encoder->target.input;
    struct dn_report *report = encoder->listener.report;
    const double seconds = dn_input_seconds(input, frame->pts);
    if (!encoder->sent)
        encoder->first_time = frame->pts;
    if (encoder->target.container->traits & DN_FIXED_RATE &&
        av_rescale_q(frame->pts - encoder->first_time, input->video->time_base,
                     encoder->context->time_base) != encoder->sent)
        dn_warn_once(report, "timing_changed",
                     "%s holds evenly spaced frames only, and from %.3f s these are not",
                     DN_CONTAINER_NAME(encoder->target.container), seconds);
    if (frame->repeat_pict)
        dn_warn_once(report, "pulldown_dropped",
                     "pulldown flags cannot be carried; each frame keeps its time instead");
    if (dn_frame_interlaced(frame) && !input->picture.interlaced)
        dn_warn_once(report, "scan_changed",
                     "the input starts progressive and is interlaced at %.3f s; it was treated as "
                     "progressive throughout, unlike with scan set to tff or bff",
                     seconds);
    /* The container may know of fields that the codec has no flag for. */
    if (dn_frame_interlaced(frame) != input->picture.interlaced &&
        (!input->picture.interlaced || !dn_frame_interlaced(input->picture.first)))
        dn_frame_set_fields(frame, input->picture.interlaced, input->picture.top_first);
    frame->repeat_pict = 0;
    struct dn_sent_frame *sent = &encoder->recent[encoder->sent % DN_ENCODER_MAX_DELAY];
    sent->time = frame->pts;
    sent->duration = DN_FRAME_DURATION(frame);
}

static enum dn_status prepare(struct dn_encoder *encoder, AVFrame *frame, struct dn_error *err)
{
    const AVCodecContext *context = encoder->context;
    if (sort_side_data(encoder, frame, err))
        return err->status;
    note_timing(encoder, frame);
    frame->colorspace = encoder->target.input->picture.first->colorspace;
    frame->color_range = encoder->target.input->picture.first->color_range;
    if (encoder->converter && dn_convert(encoder->converter, frame, err))
        return err->status;
    frame->color_primaries = context->color_primaries;
    frame->color_trc = context->color_trc;
    frame->sample_aspect_ratio = context->sample_aspect_ratio;
    frame->pts = encoder->sent++;
    DN_FRAME_DURATION(frame) = 1;
    frame->pict_type = AV_PICTURE_TYPE_NONE;
    frame->quality = context->global_quality;
    return DN_OK;
}

static int64_t time_of(const struct dn_encoder *encoder, int64_t number)
{
    if (number >= 0)
        return encoder->recent[number % DN_ENCODER_MAX_DELAY].time;
    /* Reordering puts the first decoding times before the first frame. */
    return encoder->first_time +
           number * FFMAX(av_rescale_q(1, encoder->context->time_base,
                                       encoder->target.input->video->time_base),
                          1);
}

static int restore_times(struct dn_encoder *encoder, AVPacket *packet)
{
    if (packet->pts < 0 || packet->pts >= encoder->sent || packet->dts > packet->pts)
        return AVERROR_BUG;
    const struct dn_sent_frame *sent = &encoder->recent[packet->pts % DN_ENCODER_MAX_DELAY];
    packet->duration = 1;
    if (packet->dts == AV_NOPTS_VALUE)
        packet->dts = packet->pts;
    if (!(encoder->target.container->traits & DN_FIXED_RATE)) {
        packet->dts = time_of(encoder, packet->dts);
        packet->pts = sent->time;
        packet->duration = sent->duration;
    }
    return sent->captions ? insert_captions(packet, sent->captions) : 0;
}

enum dn_status dn_encoder_send(struct dn_encoder *encoder, AVFrame *frame, dn_packet_fn *on_packet,
                               void *context, struct dn_error *err)
{
    if (frame && prepare(encoder, frame, err))
        return err->status;
    dn_av_forget();
    int code = avcodec_send_frame(encoder->context, frame);
    while (code >= 0 && (code = avcodec_receive_packet(encoder->context, encoder->packet)) >= 0 &&
           (code = restore_times(encoder, encoder->packet)) >= 0)
        if (dn_report_check(encoder->listener.report, err) ||
            on_packet(context, encoder->packet, err))
            return err->status;
    if (code == AVERROR(EAGAIN) || code == AVERROR_EOF)
        return DN_OK;
    return dn_fail_av(
        err, encoder->target.recipe->traits & DN_NVENC ? DN_GPU_FAILURE : DN_UNSUPPORTED_FORMAT,
        code, "%s failed", encoder->target.codec->name);
}
