/* Describing streams to a muxer, and its options. */
#include "media/mux.h"

#include <libavutil/avstring.h>

#include "media/io.h"
#include "media/tags.h"

enum {
    TRANSPORT_DELAY_US = 700000 /* how long before its time a frame is sent */
};

struct build {
    const struct dn_plan *plan;
    const struct dn_input *input;
    const struct dn_container *container;
    AVFormatContext *muxer;
    bool same_family, has_cover;
};

/* Moving the index to the front reads the file back. */
static int reopen(AVFormatContext *muxer, AVIOContext **io, const char *url, int flags,
                  AVDictionary **options)
{
    (void)url, (void)options;
    *io = flags == AVIO_FLAG_READ ? dn_io_reopen(muxer->pb) : NULL;
    return *io ? 0 : AVERROR(ENOMEM);
}

static int close_reopened(AVFormatContext *muxer, AVIOContext *io)
{
    const int error = io->error;
    dn_io_close(&io);
    if (error < 0 && !muxer->pb->error)
        muxer->pb->error = error;
    return error;
}

static int begin(struct build *build, const struct dn_plan *plan,
                 const struct dn_container *container, AVIOContext *io)
{
    *build = (struct build){.plan = plan,
                            .input = plan->setup.input,
                            .container = container,
                            .same_family = dn_container_matches(container, plan->setup.input)};
    const int code =
        avformat_alloc_output_context2(&build->muxer, NULL, container->muxer, "output");
    if (code < 0 || !io)
        return code < 0 ? code : AVERROR(ENOMEM);
    build->muxer->pb = io;
    build->muxer->flags |= AVFMT_FLAG_CUSTOM_IO;
    build->muxer->io_open = reopen;
    build->muxer->io_close2 = close_reopened;
    build->muxer->max_interleave_delta = AV_TIME_BASE;
    /* Deep y4m, and QuickTime's boxes for stereo and 360-degree video, count as unofficial;
     * FLAC and Opus in MP4 as experimental, in older releases. */
    build->muxer->strict_std_compliance =
        strcmp(container->muxer, "mp4") ? FF_COMPLIANCE_UNOFFICIAL : FF_COMPLIANCE_EXPERIMENTAL;
    return 0;
}

/* The source's tag where the container knows it for the codec, and else the muxer's choice. */
static uint32_t tag_to_keep(const struct build *build, const AVCodecParameters *par)
{
    const struct AVCodecTag *const *tags = build->muxer->oformat->codec_tag;
    if (!build->same_family || !tags || !par->codec_tag || build->container->traits & DN_MATROSKA)
        return 0;
    return av_codec_get_id(tags, par->codec_tag) == par->codec_id ||
                   par->codec_type == AVMEDIA_TYPE_DATA
               ? par->codec_tag
               : 0;
}

static bool put_side_data(AVStream *to, enum AVPacketSideDataType type, const void *data,
                          size_t size)
{
    if (!data || dn_side_data(to, type))
        return true;
    uint8_t *copy = dn_side_data_new(to, type, size);
    if (copy)
        memcpy(copy, data, size);
    return copy;
}

static int describe_like(const struct build *build, AVStream *to, const AVStream *from)
{
    to->disposition = from->disposition;
    /* Blu-ray's variant has fixed numbers for its streams. */
    if (build->container == dn_container_named("ts") && build->same_family)
        to->id = from->id;
    dn_tags_copy(&to->metadata, from->metadata);
    for (int i = 0; i < dn_side_data_count(from); i++) {
        const AVPacketSideData *side = dn_side_data_at(from, i);
        const bool of_old_coding =
            side->type == AV_PKT_DATA_DOVI_CONF || side->type == AV_PKT_DATA_CPB_PROPERTIES;
        if (!(from == build->input->video && of_old_coding) &&
            !put_side_data(to, side->type, side->data, side->size))
            return AVERROR(ENOMEM);
    }
    return 0;
}

static uint32_t picture_tag(const struct build *build, const AVCodecParameters *par)
{
    const struct dn_target *target = &build->plan->encoder.target;
    const AVCodecParameters *source = build->input->video->codecpar;
    const struct AVCodecTag *const *tags = build->muxer->oformat->codec_tag;
    /* The encoder makes up tags for raw formats, which only NUT and Matroska go by. */
    if (par->codec_id == AV_CODEC_ID_RAWVIDEO && av_match_name(build->container->muxer, "avi,mov"))
        return av_codec_get_id(tags, par->codec_tag) == par->codec_id ? par->codec_tag : 0;
    /* For these the tag names the flavour, which the encoder or the muxer works out. */
    if (av_match_name(avcodec_get_name(par->codec_id),
                      "prores,dnxhd,dvvideo,mpeg2video,rawvideo,utvideo,magicyuv,speedhq"))
        return par->codec_tag;
    const bool dolby = (source->codec_tag & 0xffff) == MKTAG('d', 'v', 0, 0);
    const uint32_t kept = target->same_codec && !dolby ? tag_to_keep(build, source) : 0;
    if (!kept && par->codec_id == AV_CODEC_ID_HEVC && build->container->traits & DN_QUICKTIME)
        return MKTAG('h', 'v', 'c', '1'); /* the one that Apple's players take */
    return kept;
}

static int add_hdr(const struct build *build, AVStream *stream)
{
    const enum AVPacketSideDataType types[] = {AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
                                               AV_PKT_DATA_CONTENT_LIGHT_LEVEL};
    const struct dn_target *target = &build->plan->encoder.target;
    const bool as_in_source = target->same_codec && target->recipe->traits & DN_HDR10;
    for (int i = 0; i < 2 && !as_in_source; i++) {
        size_t size;
        const void *values = dn_source_hdr(build->input, types[i], &size);
        if (!put_side_data(stream, types[i], values, size))
            return AVERROR(ENOMEM);
    }
    return 0;
}

static int add_picture(struct build *build, AVStream **added)
{
    const AVCodecContext *encoder = build->plan->encoder.context;
    const AVStream *source = build->input->video;
    AVStream *stream = *added = avformat_new_stream(build->muxer, NULL);
    if (!stream || avcodec_parameters_from_context(stream->codecpar, encoder) < 0 ||
        describe_like(build, stream, source) < 0)
        return AVERROR(ENOMEM);
    AVCodecParameters *par = stream->codecpar;
    par->format = build->plan->encoder.target.pixels;
    par->codec_tag = picture_tag(build, par);
    if (par->codec_id == AV_CODEC_ID_VP8) /* its decoder names a matrix that no file stated */
        par->color_space = source->codecpar->color_space;
    stream->sample_aspect_ratio = par->sample_aspect_ratio;
    stream->avg_frame_rate = stream->r_frame_rate = encoder->framerate;
    const bool counts_frames = build->container->traits & DN_FIXED_RATE ||
                               (!build->same_family && !strcmp(build->container->muxer, "avi"));
    stream->time_base = counts_frames ? encoder->time_base : source->time_base;
    /* H.264 and HEVC can state a rotation in the bitstream, which the encoders do not write. */
    const AVFrameSideData *turn =
        av_frame_get_side_data(build->input->picture.first, AV_FRAME_DATA_DISPLAYMATRIX);
    if (turn && !put_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, turn->data, turn->size))
        return AVERROR(ENOMEM);
    return add_hdr(build, stream);
}

/* Whether the stream is a cover that this container keeps as an attached file. */
static bool attaches(const struct dn_container *container, const AVStream *stream)
{
    return container->traits & DN_MATROSKA && stream->disposition & AV_DISPOSITION_ATTACHED_PIC;
}

/* A cover that was merely copied would turn into a video track. */
static int attach(AVStream *to, const AVStream *from)
{
    const AVPacket *cover = &from->attached_pic;
    AVCodecParameters *par = to->codecpar;
    const AVCodecDescriptor *codec = avcodec_descriptor_get(from->codecpar->codec_id);
    par->codec_type = AVMEDIA_TYPE_ATTACHMENT;
    par->extradata = av_mallocz(cover->size + AV_INPUT_BUFFER_PADDING_SIZE);
    if (!par->extradata || !cover->size || !codec || !codec->mime_types)
        return AVERROR(EINVAL);
    memcpy(par->extradata, cover->data, par->extradata_size = cover->size);
    char name[32];
    snprintf(name, sizeof name, "cover.%s", codec->id == AV_CODEC_ID_MJPEG ? "jpg" : codec->name);
    av_dict_copy(&to->metadata, from->metadata, 0);
    av_dict_set(&to->metadata, "filename", name, AV_DICT_DONT_OVERWRITE);
    return av_dict_set(&to->metadata, "mimetype", codec->mime_types[0], AV_DICT_DONT_OVERWRITE);
}

static int add_copy(struct build *build, const AVStream *from)
{
    AVStream *to = avformat_new_stream(build->muxer, NULL);
    if (to && attaches(build->container, from))
        return attach(to, from);
    if (!to || avcodec_parameters_copy(to->codecpar, from->codecpar) < 0)
        return AVERROR(ENOMEM);
    AVCodecParameters *par = to->codecpar;
    par->codec_tag = tag_to_keep(build, from->codecpar);
    /* These sizes are a matter of AVI's packing, and mislead other muxers. */
    if (par->codec_id == AV_CODEC_ID_AC3 ||
        (par->codec_id == AV_CODEC_ID_MP3 && !build->same_family))
        par->block_align = 0;
    if (build->container->traits & DN_TRANSPORT && par->codec_type == AVMEDIA_TYPE_AUDIO &&
        !par->sample_rate)
        par->sample_rate = 48000; /* the muxer insists on one, and writes it nowhere */
    to->time_base = from->time_base;
    to->avg_frame_rate = from->avg_frame_rate;
    to->sample_aspect_ratio = from->sample_aspect_ratio;
    build->has_cover |= from->disposition & AV_DISPOSITION_ATTACHED_PIC;
    return describe_like(build, to, from);
}

static void set_quicktime_options(const struct build *build, AVDictionary **options)
{
    const bool mp4 = strcmp(build->container->muxer, "mov") != 0;
    const AVRational base = build->input->video->time_base;
    const int props = avcodec_descriptor_get(build->plan->encoder.context->codec_id)->props;
    /* Moving the index copies the whole file, and nobody streams an editing codec. */
    if (build->plan->setup.container != dn_container_named("mov") ||
        !(props & AV_CODEC_PROP_INTRA_ONLY))
        av_dict_set(options, "movflags", "+faststart", AV_DICT_APPEND);
    /* Free-form keys take the place of the list that a cover lies in. */
    if (!build->has_cover && dn_tags_need_keys(build->muxer->metadata, mp4))
        av_dict_set(options, "movflags", "+use_metadata_tags", AV_DICT_APPEND);
    const AVFrame *first = build->input->picture.first;
    if (first->color_primaries != AVCOL_PRI_UNSPECIFIED ||
        first->color_trc != AVCOL_TRC_UNSPECIFIED)
        av_dict_set(options, "movflags", "+write_colr", AV_DICT_APPEND);
    if (dn_side_data(build->input->video, AV_PKT_DATA_ICC_PROFILE))
        av_dict_set(options, "movflags", "+prefer_icc+write_colr", AV_DICT_APPEND);
    if (build->same_family)
        av_dict_set_int(options, "video_track_timescale", base.den, 0);
    /* Edits are in the movie's ticks, and milliseconds would move sound by some samples. */
    const int64_t common = (int64_t)base.den * (48000 / av_gcd(base.den, 48000));
    av_dict_set_int(options, "movie_timescale", common <= 1000000 ? common : 48000, 0);
}

static void set_options(const struct build *build, AVDictionary **options)
{
    const struct dn_container *container = build->container;
    if (container->traits & DN_QUICKTIME)
        set_quicktime_options(build, options);
    if (container->traits & DN_MATROSKA)
        av_dict_set(options, "default_mode", "passthrough", 0);
    if (container->traits & DN_TRANSPORT || !strcmp(container->muxer, "vob"))
        build->muxer->max_delay = TRANSPORT_DELAY_US;
    if (!(container->traits & DN_TRANSPORT))
        return;
    av_dict_set_int(options, "mpegts_m2ts_mode", container == dn_container_named("m2ts"), 0);
    const AVFormatContext *source = build->input->demuxer;
    const AVProgram *program =
        build->same_family && source->nb_programs ? source->programs[0] : NULL;
    if (program && program->pmt_pid >= 0x20 && program->pmt_pid <= 0x1ffa &&
        program->program_num > 0) {
        av_dict_set_int(options, "mpegts_pmt_start_pid", program->pmt_pid, 0);
        av_dict_set_int(options, "mpegts_service_id", program->program_num, 0);
    }
    if (build->same_family && !build->input->trimmed) {
        av_dict_set(options, "mpegts_copyts", "1", 0);
        /* The programme clock runs behind by the delay, and cannot start below zero. */
        build->muxer->max_delay =
            (int)av_clip64(av_sat_sub64(build->input->demuxer->start_time, AV_TIME_BASE / 5), 0,
                           TRANSPORT_DELAY_US);
    }
}

static int write_header(struct build *build, bool trial)
{
    AVDictionary *options = NULL;
    set_options(build, &options);
    if (trial) /* it would read the file back */
        av_dict_set(&options, "movflags", NULL, 0);
    dn_av_forget();
    const int code = avformat_write_header(build->muxer, &options);
    av_dict_free(&options);
    return code;
}

static int add_stand_in(const struct build *build)
{
    AVStream *stream = avformat_new_stream(build->muxer, NULL);
    if (!stream)
        return AVERROR(ENOMEM);
    stream->time_base = (AVRational){1, 25};
    stream->codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
    stream->codecpar->codec_id = AV_CODEC_ID_MPEG2VIDEO;
    stream->codecpar->width = stream->codecpar->height = 16;
    return 0;
}

int dn_mux_try(const struct dn_plan *plan, const struct dn_container *container,
               const AVStream *other)
{
    if (container->traits & DN_STILL)
        return 0;
    struct dn_report *report = plan->setup.input->setup.report;
    AVIOContext *io = dn_io_open(-1, true, report);
    struct build build;
    AVStream *picture;
    dn_report_attach(NULL); /* a trial's complaints are not the job's */
    int code = begin(&build, plan, container, io);
    if (code >= 0)
        code = other && container != plan->container ? add_stand_in(&build)
                                                     : add_picture(&build, &picture);
    if (code >= 0 && other)
        code = add_copy(&build, other);
    if (code >= 0)
        code = write_header(&build, true);
    /* Some muxers only free what they took in their trailer. */
    if (code >= 0)
        av_write_trailer(build.muxer);
    avformat_free_context(build.muxer);
    dn_io_close(&io);
    dn_report_attach(report);
    return code;
}

int dn_mux_start(const struct dn_plan *plan, AVIOContext *io, int64_t skipped_us,
                 AVFormatContext **muxer, int *places)
{
    const struct dn_input *input = plan->setup.input;
    struct build build;
    AVStream *picture = NULL;
    int code = begin(&build, plan, plan->container, io);
    *muxer = build.muxer;
    /* MXF must start with its picture, and Matroska's files must follow its tracks. */
    const bool picture_first = !strcmp(plan->container->muxer, "mxf");
    for (int rank = 0; rank < 3; rank++) {
        for (int i = 0; i < input->stream_count && code >= 0; i++) {
            const AVStream *stream = input->demuxer->streams[i];
            const bool is_file = stream->codecpar->codec_type == AVMEDIA_TYPE_ATTACHMENT ||
                                 attaches(plan->container, stream);
            if (rank != (is_file ? 2 : !(picture_first && stream == input->video)))
                continue;
            const bool kept = plan->fates[i] == DN_DENOISED || plan->fates[i] == DN_COPIED;
            places[i] = kept && !is_file ? (int)build.muxer->nb_streams : -1;
            if (kept)
                code = stream == input->video ? add_picture(&build, &picture)
                                              : add_copy(&build, stream);
        }
    }
    if (code < 0 || !picture)
        return code < 0 ? code : AVERROR_BUG;
    if (!dn_tags_carry(input, plan->container, skipped_us, build.muxer, picture))
        return AVERROR(ENOMEM);
    return write_header(&build, false);
}
