/* The settings of each encoder. */
#include "media/recipes.h"

#include <math.h>

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mastering_display_metadata.h>
#include <libavutil/timecode.h>

enum {
    PARAMS_MAX = 512
};

const void *dn_source_hdr(const struct dn_input *input, enum AVPacketSideDataType type,
                          size_t *size)
{
    const AVFrameSideData *in_frame = av_frame_get_side_data(
        input->picture.first, type == AV_PKT_DATA_CONTENT_LIGHT_LEVEL
                                  ? AV_FRAME_DATA_CONTENT_LIGHT_LEVEL
                                  : AV_FRAME_DATA_MASTERING_DISPLAY_METADATA);
    const AVPacketSideData *in_stream = dn_side_data(input->video, type);
    if (size)
        *size = in_frame ? in_frame->size : in_stream ? in_stream->size : 0;
    return in_frame ? in_frame->data : in_stream ? in_stream->data : NULL;
}

/* x264 and x265 write the values alike, under other names; SVT-AV1 takes plain units. */
static void add_hdr(const struct dn_target *target, char *params, const char *display_name,
                    const char *light_name)
{
    const bool plain = target->codec->id == AV_CODEC_ID_AV1;
    const AVMasteringDisplayMetadata *display =
        dn_source_hdr(target->input, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, NULL);
    const AVContentLightMetadata *light =
        dn_source_hdr(target->input, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, NULL);
    if (display && display->has_primaries && display->has_luminance) {
        const AVRational luminance[] = {display->max_luminance, display->min_luminance};
        const AVRational *const pairs[] = {
            display->display_primaries[1], display->display_primaries[2],
            display->display_primaries[0], display->white_point, luminance};
        const char *const names[] = {"G", "B", "R", "WP", "L"};
        av_strlcatf(params, PARAMS_MAX, ":%s=", display_name);
        for (int i = 0; i < 5; i++) {
            const double unit = plain ? 1 : i < 4 ? 50000 : 10000;
            av_strlcatf(params, PARAMS_MAX, "%s(%.*f,%.*f)", names[i], 5 * plain,
                        unit * av_q2d(pairs[i][0]), 5 * plain, unit * av_q2d(pairs[i][1]));
        }
    }
    if (light)
        av_strlcatf(params, PARAMS_MAX, ":%s=%u,%u", light_name, light->MaxCLL, light->MaxFALL);
}

static void set_rate(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options, const char *name, double usual)
{
    const struct dn_encode *encode = target->encode;
    context->bit_rate = isnan(encode->bitrate) ? 0 : llrint(encode->bitrate);
    char quality[32];
    snprintf(quality, sizeof quality, "%g", isnan(encode->quality) ? usual : encode->quality);
    if (!context->bit_rate)
        av_dict_set(options, name, quality, 0);
}

/* Spreads the nine speeds over an encoder's own scale. */
static int speed_on(const struct dn_target *target, int fastest, int slowest)
{
    return fastest + (slowest - fastest) * (int)target->encode->speed / DN_SPEED_VERYSLOW;
}

static bool source_is_intra(const struct dn_target *target)
{
    const int profile = target->input->picture.profile;
    return target->same_codec && profile > 0 && profile & DN_AV_PROFILE(H264_INTRA);
}

static void set_x264(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options)
{
    if (target->lossless)
        av_dict_set(options, "qp", "0", 0);
    else
        set_rate(target, context, options, "crf", 16);
    av_dict_set(options, "preset", dn_speed_names[target->encode->speed], 0);
    if (target->profile)
        av_dict_set(options, "profile", dn_profile_names[target->profile], 0);
    if (source_is_intra(target))
        context->gop_size = 1;
    /* Given all cores, x264 itself starts half as many threads again. */
    context->thread_count = FFMIN(target->threads * 3 / 2, FFMAX(context->height / 32, 1));
    context->thread_type = FF_THREAD_FRAME;
    /* With x264's own count, the look-ahead holds the rest back. */
    char params[PARAMS_MAX];
    snprintf(params, sizeof params, "lookahead-threads=%d",
             av_clip(context->height / 128, 1, (target->threads + 1) / 2));
    add_hdr(target, params, "mastering-display", "cll");
    if (context->chroma_sample_location > AVCHROMA_LOC_LEFT)
        av_strlcatf(params, sizeof params, ":chromaloc=%d", context->chroma_sample_location - 1);
    if (target->input->picture.interlaced)
        av_strlcat(params, target->input->picture.top_first ? ":tff=1" : ":bff=1", sizeof params);
    av_dict_set(options, "x264-params", params, 0);
}

static void set_x265(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options)
{
    char params[PARAMS_MAX];
    snprintf(params, sizeof params, "log-level=none:pools=%d", target->threads);
    context->thread_count = 0; /* it would set the frames in flight, which follow from pools */
    if (target->lossless)
        av_strlcat(params, ":lossless=1", sizeof params);
    else
        set_rate(target, context, options, "crf", 18);
    av_dict_set(options, "preset", dn_speed_names[target->encode->speed], 0);
    add_hdr(target, params, "master-display", "max-cll");
    if (context->chroma_sample_location > AVCHROMA_LOC_LEFT)
        av_strlcatf(params, sizeof params, ":chromaloc=%d", context->chroma_sample_location - 1);
    av_dict_set(options, "x265-params", params, 0);
    av_dict_set(options, "a53cc", "0", 0); /* not in every version: see insert_captions */
}

static void set_nvenc(const struct dn_target *target, AVCodecContext *context,
                      AVDictionary **options)
{
    const char preset[] = {'p', (char)('0' + speed_on(target, 1, 7)), '\0'};
    av_dict_set(options, "preset", preset, 0);
    av_dict_set(options, "rc", "vbr", 0);
    set_rate(target, context, options, "cq", context->codec_id == AV_CODEC_ID_H264 ? 16 : 18);
    if (target->profile)
        av_dict_set(options, "profile", dn_profile_names[target->profile], 0);
    if (context->codec_id == AV_CODEC_ID_HEVC)
        av_dict_set(options, "a53cc", "0", 0);
}

static void set_vpx(const struct dn_target *target, AVCodecContext *context, AVDictionary **options)
{
    const bool vp8 = context->codec_id == AV_CODEC_ID_VP8;
    if (target->lossless)
        av_dict_set(options, "lossless", "1", 0);
    set_rate(target, context, options, "crf", target->lossless ? 0 : vp8 ? 6 : 18);
    if (vp8 && !context->bit_rate) /* VP8 needs a ceiling */
        context->bit_rate = llrint(av_q2d(context->framerate) * context->width * context->height);
    av_dict_set_int(options, "cpu-used", speed_on(target, 5, 1), 0);
    av_dict_set(options, "row-mt", "1", 0);
    if (dn_pixels_have_alpha(target->pixels))
        av_dict_set(options, "auto-alt-ref", "0", 0);
}

static void set_svt(const struct dn_target *target, AVCodecContext *context, AVDictionary **options)
{
    char params[PARAMS_MAX];
    snprintf(params, sizeof params, "tune=0");
    set_rate(target, context, options, "crf", 18);
    av_dict_set_int(options, "preset", speed_on(target, 12, 4), 0);
    add_hdr(target, params, "mastering-display", "content-light");
    av_dict_set(options, "svtav1-params", params, 0);
}

static void set_aom(const struct dn_target *target, AVCodecContext *context, AVDictionary **options)
{
    set_rate(target, context, options, "crf", 18);
    av_dict_set_int(options, "cpu-used", speed_on(target, 8, 3), 0);
    av_dict_set(options, "row-mt", "1", 0);
}

static void set_prores(const struct dn_target *target, AVCodecContext *context,
                       AVDictionary **options)
{
    context->profile = (int)(target->profile - DN_PROFILE_PROXY); /* for the MXF muxer */
    av_dict_set(options, "profile", dn_profile_names[target->profile], 0);
}

static void set_dnx(const struct dn_target *target, AVCodecContext *context, AVDictionary **options)
{
    /* The encoder picks a DNxHD flavour by the size and one of its nominal rates in Mb/s. */
    static const int flavours[][2] = {
        {1235, 175}, {1237, 115}, {1238, 175}, {1241, 185}, {1242, 120}, {1243, 185}, {1244, 120},
        {1250, 90},  {1251, 90},  {1252, 60},  {1253, 36},  {1258, 42},  {1259, 63},  {1260, 80}};
    char profile[16] = "dnxhd";
    if (target->profile)
        snprintf(profile, sizeof profile, "dnxhr_%s", dn_profile_names[target->profile]);
    av_dict_set(options, "profile", profile, 0);
    for (size_t i = 0; i < sizeof flavours / sizeof *flavours && !target->profile; i++)
        if (flavours[i][0] == target->input->picture.dnxhd_id)
            context->bit_rate = flavours[i][1] * INT64_C(1000000);
    if (target->profile) /* DNxHR has no interlaced mode */
        context->flags &= ~AV_CODEC_FLAG_INTERLACED_DCT;
}

/* The older codecs, whose quality is a quantiser from 1 to 31. */
static void set_quantiser(const struct dn_target *target, AVCodecContext *context,
                          AVDictionary **options)
{
    (void)options;
    const struct dn_encode *encode = target->encode;
    context->thread_count = av_clip(context->height / 64, 1, FFMIN(target->threads, 16));
    context->strict_std_compliance = FF_COMPLIANCE_UNOFFICIAL; /* JPEG in video range */
    context->qmin = 1;
    if (!isnan(encode->bitrate)) {
        context->bit_rate = llrint(encode->bitrate);
        return;
    }
    context->flags |= AV_CODEC_FLAG_QSCALE;
    context->global_quality =
        (int)(FF_QP2LAMBDA * av_clipd(isnan(encode->quality) ? 2 : encode->quality, 1, 31));
}

static void set_jpeg(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options)
{
    set_quantiser(target, context, options);
    if (target->container->traits & DN_STILL && isnan(target->encode->quality))
        context->global_quality = FF_QP2LAMBDA;
}

/* Broadcast files, such as XDCAM and IMX, are defined by their constant rate. */
static void set_mpeg2(const struct dn_target *target, AVCodecContext *context,
                      AVDictionary **options)
{
    const struct dn_picture *source = &target->input->picture;
    const bool edited = dn_input_is(target->input, "mxf") || dn_input_is(target->input, "mov");
    const bool imx = source->format.height == 608 || source->format.height == 512;
    set_quantiser(target, context, options);
    context->gop_size = imx ? 1 : av_q2d(context->framerate) > 26 ? 15 : 12;
    context->max_b_frames = imx ? 0 : 2;
    const AVFrameSideData *gop = av_frame_get_side_data(source->first, AV_FRAME_DATA_GOP_TIMECODE);
    char timecode[AV_TIMECODE_STR_SIZE];
    if (gop && !target->input->trimmed)
        av_dict_set(options, "gop_timecode",
                    av_timecode_make_mpeg_tc_string(timecode, (uint32_t)AV_RN64(gop->data)), 0);
    if (!target->same_codec || !edited || source->peak_bitrate < 18000000 ||
        source->peak_bitrate > 100000000 || !isnan(target->encode->quality) ||
        !isnan(target->encode->bitrate))
        return;
    context->flags &= ~AV_CODEC_FLAG_QSCALE;
    context->global_quality = 0;
    context->bit_rate = context->rc_min_rate = context->rc_max_rate = source->peak_bitrate;
    context->rc_buffer_size = source->format.chroma_shift_y ? 9781248 : 17825792;
    context->qmax = 28;
    av_dict_parse_string(options, "non_linear_quant=1:intra_vlc=1:lmin=118", "=", ":", 0);
}

static void set_theora(const struct dn_target *target, AVCodecContext *context,
                       AVDictionary **options)
{
    set_quantiser(target, context, options);
    if (context->global_quality) /* its scale runs the other way, up to 10 */
        context->global_quality = FFMAX(11 * FF_QP2LAMBDA - context->global_quality, 0);
}

static void set_ffv1(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options)
{
    (void)target;
    context->gop_size = 1;
    /* Version 3 has checksums and threads, but needs room for its slices. */
    if (FFMIN(context->width, context->height) < 32)
        return;
    context->level = 3;
    /* Only some counts can divide a picture that ends inside a chroma sample. */
    const AVPixFmtDescriptor *pixels = av_pix_fmt_desc_get(context->pix_fmt);
    if (!(context->width % (1 << pixels->log2_chroma_w) ||
          context->height % (1 << pixels->log2_chroma_h)))
        context->slices = context->height >= 2160 ? 64 : context->height >= 480 ? 16 : 4;
    av_dict_set(options, "slicecrc", "1", 0);
}

static void set_jpeg2000(const struct dn_target *target, AVCodecContext *context,
                         AVDictionary **options)
{
    (void)context;
    av_dict_set(options, "pred", "dwt53", 0); /* the reversible wavelet */
    av_dict_set(options, "format", strstr(target->container->demuxer, "mxf") ? "j2k" : "jp2", 0);
}

static void set_webp(const struct dn_target *target, AVCodecContext *context,
                     AVDictionary **options)
{
    (void)context;
    av_dict_set_int(options, "lossless", dn_pixels_are_rgb(target->pixels), 0);
    av_dict_set(options, "quality", "95", 0);
}

static void set_lossless(const struct dn_target *target, AVCodecContext *context,
                         AVDictionary **options)
{
    if (context->codec_id == AV_CODEC_ID_PNG)
        av_dict_set(options, "pred", "paeth", 0);
    if (context->codec_id == AV_CODEC_ID_RAWVIDEO && target->same_codec &&
        target->pixels == target->input->picture.first->format &&
        dn_container_matches(target->container, target->input)) {
        /* Some tags swap the chroma planes, and then only the format's own tag is true. */
        const AVCodecParameters *par = target->input->video->codecpar;
        if (av_pix_fmt_count_planes(target->pixels) == 1)
            context->codec_tag = par->codec_tag;
    }
}

#define ID(name) AV_CODEC_ID_##name

static const struct dn_recipe recipes[] = {
    {ID(H264), "libx264", DN_CODEC_H264, DN_CAPTIONS | DN_FIELDS | DN_HDR10 | DN_BOTH_WAYS,
     set_x264},
    {ID(H264), "libx264rgb", 0, DN_CAPTIONS | DN_FIELDS | DN_HDR10 | DN_BOTH_WAYS, set_x264},
    {ID(HEVC), "libx265", DN_CODEC_HEVC, DN_CAPTIONS | DN_HDR10 | DN_BOTH_WAYS, set_x265},
    {ID(H264), "h264_nvenc", DN_CODEC_H264_NVENC, DN_CAPTIONS | DN_FIELDS | DN_NVENC, set_nvenc},
    {ID(HEVC), "hevc_nvenc", DN_CODEC_HEVC_NVENC, DN_CAPTIONS | DN_NVENC, set_nvenc},
    {ID(AV1), "libsvtav1", DN_CODEC_AV1, DN_HDR10, set_svt},
    {ID(AV1), "libaom-av1", DN_CODEC_AV1, 0, set_aom},
    {ID(VP9), "libvpx-vp9", DN_CODEC_VP9, DN_BOTH_WAYS, set_vpx},
    {ID(VP8), "libvpx", 0, 0, set_vpx},
    {ID(PRORES), "prores_ks", DN_CODEC_PRORES, DN_FIELDS, set_prores},
    {ID(DNXHD), "dnxhd", DN_CODEC_DNXHR, DN_FIELDS, set_dnx},
    {ID(FFV1), "ffv1", DN_CODEC_FFV1, 0, set_ffv1},
    {ID(MPEG2VIDEO), "mpeg2video", 0, DN_CAPTIONS | DN_FIELDS, set_mpeg2},
    {ID(MPEG1VIDEO), "mpeg1video", 0, 0, set_quantiser},
    {ID(MPEG4), "mpeg4", 0, DN_FIELDS, set_quantiser},
    {ID(MSMPEG4V2), NULL, 0, 0, set_quantiser},
    {ID(MSMPEG4V3), NULL, 0, 0, set_quantiser},
    {ID(WMV1), NULL, 0, 0, set_quantiser},
    {ID(WMV2), NULL, 0, 0, set_quantiser},
    {ID(FLV1), NULL, 0, 0, set_quantiser},
    {ID(H263), "h263", 0, 0, set_quantiser},
    {ID(SPEEDHQ), NULL, 0, 0, set_quantiser},
    {ID(MJPEG), "mjpeg", 0, 0, set_jpeg},
    {ID(THEORA), "libtheora", 0, 0, set_theora},
    {ID(DVVIDEO), "dvvideo", 0, DN_FIELDS, NULL},
    {ID(CFHD), "cfhd", 0, 0, NULL},
    {ID(JPEG2000), "libopenjpeg", 0, DN_BOTH_WAYS, set_jpeg2000},
    {ID(JPEG2000), "jpeg2000", 0, DN_BOTH_WAYS, set_jpeg2000},
    {ID(JPEGLS), "jpegls", 0, DN_BOTH_WAYS, NULL},
    {ID(WEBP), "libwebp", 0, DN_BOTH_WAYS, set_webp},
    {ID(NONE), NULL, 0, 0, set_lossless},
};

const struct dn_recipe *dn_recipe_next(enum AVCodecID id, const struct dn_recipe *previous)
{
    if (previous && !previous->id)
        return NULL;
    const struct dn_recipe *recipe = previous ? previous + 1 : recipes;
    for (; recipe->id; recipe++)
        if (recipe->id == id && !(recipe->traits & DN_NVENC))
            return recipe;
    const AVCodecDescriptor *codec = avcodec_descriptor_get(id);
    return !previous && codec && codec->props & AV_CODEC_PROP_LOSSLESS ? recipe : NULL;
}

const struct dn_recipe *dn_recipe_named(enum dn_codec setting)
{
    const struct dn_recipe *recipe = recipes;
    while (recipe->id && recipe->setting != setting)
        recipe++;
    return recipe;
}

const AVCodec *dn_recipe_codec(const struct dn_recipe *recipe, enum AVCodecID id)
{
    return recipe->encoder ? avcodec_find_encoder_by_name(recipe->encoder)
                           : avcodec_find_encoder(id);
}

const char *dn_target_name(const struct dn_target *target)
{
    return dn_container_is_y4m(target->container) ? "rawvideo" : target->codec->name;
}
