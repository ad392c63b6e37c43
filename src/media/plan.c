/* The fates of the streams other than the picture. */
#include "media/plan.h"

#include <libavutil/avstring.h>
#include <libavutil/dovi_meta.h>

#include "media/mux.h"
#include "media/tags.h"

static bool holds(const struct dn_plan *plan, const struct dn_container *container,
                  const AVStream *stream)
{
    return !(container->traits & DN_PICTURE_ONLY) &&
           (stream->codecpar->codec_type == AVMEDIA_TYPE_ATTACHMENT ||
            stream->disposition & AV_DISPOSITION_ATTACHED_PIC ||
            dn_container_may_hold(container, stream->codecpar->codec_id)) &&
           dn_mux_try(plan, container, stream) >= 0;
}

static bool is_essential(const AVStream *stream)
{
    const enum AVMediaType type = stream->codecpar->codec_type;
    return type == AVMEDIA_TYPE_AUDIO || type == AVMEDIA_TYPE_SUBTITLE;
}

static const char *describe(const AVStream *stream, char text[96])
{
    const AVCodecParameters *par = stream->codecpar;
    const char *type = av_get_media_type_string(par->codec_type);
    const AVDictionaryEntry *name = av_dict_get(stream->metadata, "filename", NULL, 0);
    snprintf(text, 96, "stream %d (%s, %.40s)", stream->index,
             stream->disposition & AV_DISPOSITION_ATTACHED_PIC ? "cover"
             : type                                            ? type
                                                               : "unknown",
             name ? name->value
             : par->codec_type == AVMEDIA_TYPE_DATA && par->codec_tag > 255
                 ? av_fourcc2str(par->codec_tag)
                 : avcodec_get_name(par->codec_id));
    return text;
}

static bool holds_all_essentials(const struct dn_plan *plan, const struct dn_container *container)
{
    const struct dn_input *input = plan->setup.input;
    for (int i = 0; i < input->stream_count; i++) {
        const AVStream *stream = input->demuxer->streams[i];
        if (is_essential(stream) && !holds(plan, container, stream))
            return false;
    }
    return true;
}

static enum dn_status refuse_stream(const struct dn_plan *plan, const AVStream *stream,
                                    struct dn_error *err)
{
    static const char *const choices[] = {"mkv", "mov", "mp4", "ts", "m2ts", "avi", "vob", "nut"};
    char advice[64] = "nor can any other container here", text[96];
    for (size_t i = sizeof choices / sizeof *choices; i--;)
        if (holds_all_essentials(plan, dn_container_named(choices[i])))
            snprintf(advice, sizeof advice, "use %s", choices[i]);
    dn_fail(err, DN_STREAM_NOT_STORABLE, "%s cannot hold %s; %s",
            DN_CONTAINER_NAME(plan->container), describe(stream, text), advice);
    return dn_blame(err, "/output");
}

/* Before FFmpeg 6.1, MP4 took no PCM. Cameras write it there, and players read either layout. */
static void make_room_for_pcm(struct dn_plan *plan)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_container *mov = dn_container_named("mov");
    for (int i = 0; i < input->stream_count && plan->container == dn_container_named("mp4"); i++) {
        const AVStream *stream = input->demuxer->streams[i];
        if (!av_strstart(avcodec_get_name(stream->codecpar->codec_id), "pcm_", NULL) ||
            holds(plan, plan->container, stream) || dn_mux_try(plan, mov, NULL) < 0 ||
            !holds(plan, mov, stream))
            continue;
        plan->container = mov;
        dn_warn(input->setup.report, "container_changed",
                "this FFmpeg cannot put PCM sound into MP4, so the file has QuickTime's layout");
    }
}

static bool is_chapter_track(const struct dn_input *input, const AVStream *stream)
{
    return input->demuxer->nb_chapters && dn_input_is(input, "mov") &&
           stream->codecpar->codec_type == AVMEDIA_TYPE_DATA && stream->discard == AVDISCARD_ALL;
}

static enum dn_fate fate_of_data(const struct dn_plan *plan, const AVStream *stream)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_container *container = plan->container;
    const AVCodecParameters *par = stream->codecpar;
    if (par->codec_tag == MKTAG('t', 'm', 'c', 'd')) {
        if (!(container->traits & DN_TIMECODE))
            return DN_DROPPED;
        /* A track that is written anew comes last, and counts at the picture's rate. */
        const bool as_is = !strcmp(container->muxer, "mov") && !input->trimmed &&
                           input->video->index == 0 && stream->index < input->stream_count - 1;
        return as_is && holds(plan, container, stream) ? DN_COPIED : DN_REBUILT;
    }
    if (is_chapter_track(input, stream))
        return container->traits & (DN_QUICKTIME | DN_MATROSKA) ? DN_REBUILT : DN_DROPPED;
    /* Other tracks' descriptions would not survive, and their samples mean nothing without. */
    const bool known = container->traits & DN_QUICKTIME
                           ? par->codec_tag == MKTAG('g', 'p', 'm', 'd')
                           : par->codec_id != AV_CODEC_ID_NONE || dn_input_is(input, "mxf");
    return known && dn_container_matches(container, input) && holds(plan, container, stream)
               ? DN_COPIED
               : DN_DROPPED;
}

/* A transport stream may announce sound that starts much later, or never. Another transport stream
 * can carry it without knowing its format. */
static bool is_unknown(const struct dn_plan *plan, const AVStream *stream)
{
    const AVCodecParameters *par = stream->codecpar;
    return dn_input_is(plan->setup.input, "mpegts") && !(plan->container->traits & DN_TRANSPORT) &&
           par->codec_type == AVMEDIA_TYPE_AUDIO && !par->sample_rate;
}

static enum dn_fate fate_of(const struct dn_plan *plan, const AVStream *stream)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_container *container = plan->container;
    const enum AVMediaType type = stream->codecpar->codec_type;
    if (stream == input->video)
        return DN_DENOISED;
    if (type == AVMEDIA_TYPE_DATA)
        return fate_of_data(plan, stream);
    const bool takes_files = container == dn_container_named("mkv");
    const bool is_cover = stream->disposition & AV_DISPOSITION_ATTACHED_PIC;
    if (type == AVMEDIA_TYPE_UNKNOWN || stream->disposition & AV_DISPOSITION_TIMED_THUMBNAILS ||
        (type == AVMEDIA_TYPE_ATTACHMENT && !takes_files) ||
        (is_cover && !takes_files && container != dn_container_named("mp4")))
        return DN_DROPPED;
    return holds(plan, container, stream) ? DN_COPIED : DN_DROPPED;
}

static enum dn_status decide_streams(struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    struct dn_report *report = input->setup.report;
    for (int i = 0; i < input->stream_count; i++) {
        const AVStream *stream = input->demuxer->streams[i];
        char text[96];
        plan->fates[i] = is_unknown(plan, stream) ? DN_DROPPED : fate_of(plan, stream);
        if (plan->fates[i] == DN_DROPPED && is_essential(stream) && !plan->setup.to_pipe &&
            !is_unknown(plan, stream) && !(plan->container->traits & DN_STILL))
            return refuse_stream(plan, stream, err);
        if (plan->fates[i] == DN_DROPPED)
            dn_warn(report, "stream_dropped", "%s cannot be carried into %s",
                    describe(stream, text), DN_CONTAINER_NAME(plan->container));
        else if (plan->fates[i] == DN_COPIED &&
                 stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
                 !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC))
            dn_warn(report, "video_not_denoised",
                    "only the first picture is denoised, and %s was copied as it is",
                    describe(stream, text));
    }
    return DN_OK;
}

/* Captions and timecode are no streams of their own, but are as little to be lost. */
static enum dn_status check_riders(const struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_target *target = &plan->encoder.target;
    const bool lenient = plan->setup.to_pipe || plan->container->traits & DN_STILL;
    const char *name = DN_CONTAINER_NAME(plan->container);
    if (input->picture.captioned && !(target->recipe->traits & DN_CAPTIONS)) {
        if (!lenient)
            return dn_fail(err, DN_STREAM_NOT_STORABLE,
                           "the picture has closed captions, which %s in %s cannot hold; use h264 "
                           "or hevc in mp4, mkv or ts",
                           dn_target_name(target), name);
        dn_warn(input->setup.report, "stream_dropped", "closed captions cannot be carried into %s",
                name);
    }
    if (dn_source_timecode(input) && !(plan->container->traits & DN_TIMECODE) && !lenient)
        return dn_fail(err, DN_STREAM_NOT_STORABLE,
                       "%s cannot hold the timecode %.20s; use mov, mp4, mxf or mkv", name,
                       dn_source_timecode(input));
    if (input->picture.interlaced &&
        !(plan->encoder.context->flags & AV_CODEC_FLAG_INTERLACED_DCT) &&
        (!target->same_codec || target->codec->id == AV_CODEC_ID_HEVC) &&
        !(avcodec_descriptor_get(target->codec->id)->props & AV_CODEC_PROP_LOSSLESS))
        dn_warn(input->setup.report, "fields_not_flagged",
                "%s has no interlaced mode; the fields are intact, but a player may not know them",
                target->codec->name);
    return DN_OK;
}

static enum dn_status check_dolby_vision(const struct dn_input *input, struct dn_error *err)
{
    const AVPacketSideData *side = dn_side_data(input->video, AV_PKT_DATA_DOVI_CONF);
    const AVDOVIDecoderConfigurationRecord *record = side ? (const void *)side->data : NULL;
    if (record && record->dv_profile == 5)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "the picture is Dolby Vision profile 5, whose colours are wrong without "
                       "data that cannot be carried; convert it to HDR10 first");
    if (record || av_frame_get_side_data(input->picture.first, AV_FRAME_DATA_DOVI_RPU_BUFFER))
        dn_warn(input->setup.report, "dolby_vision_dropped",
                "Dolby Vision data cannot be carried; the output is its base picture, with the "
                "same transfer and colours");
    return DN_OK;
}

static enum dn_status check_shape(const struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    const bool still = plan->container->traits & DN_STILL;
    if (input->setup.sequence && !still && !plan->setup.to_sequence &&
        !input->picture.rate_is_stated)
        dn_warn(input->setup.report, "frame_rate_assumed",
                "the images state no frame rate, so it is 25");
    if (plan->setup.to_sequence && !still)
        dn_fail(err, DN_UNSUPPORTED_FORMAT,
                "a sequence is written as images; use an extension such as dpx, png or tif");
    else if (!plan->setup.to_sequence && still && input->frames_total > 1)
        dn_fail(err, DN_UNSUPPORTED_FORMAT,
                "%s holds one picture, and the input has more; use a video container such as mkv",
                DN_CONTAINER_NAME(plan->container));
    else
        return DN_OK;
    return dn_blame(err, "/output");
}

enum dn_status dn_plan_make(struct dn_plan *plan, const struct dn_plan_setup *setup,
                            struct dn_error *err)
{
    *plan = (struct dn_plan){.setup = *setup, .container = setup->container};
    if (check_shape(plan, err) || check_dolby_vision(setup->input, err) ||
        dn_plan_choose_encoder(plan, err))
        return err->status;
    make_room_for_pcm(plan);
    return decide_streams(plan, err) || check_riders(plan, err) ? err->status : DN_OK;
}

void dn_plan_close(struct dn_plan *plan)
{
    dn_encoder_close(&plan->encoder);
}
