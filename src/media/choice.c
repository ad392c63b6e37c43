/* The choice of a codec and a pixel format for the picture. */
#include <math.h>

#include <libavutil/avstring.h>

#include "media/mux.h"

enum loss {
    SAME,     /* the same samples */
    WIDER,    /* more bits or more chroma than the source has */
    NARROWER, /* less depth or chroma, or another colour model */
    LOST_ALPHA,
};

enum {
    MAX_FORMATS = 64
};

static enum loss loss_between(enum AVPixelFormat from, enum AVPixelFormat to)
{
    if (dn_pixels_equivalent(from, to))
        return SAME;
    if (dn_pixels_have_alpha(from) && !dn_pixels_have_alpha(to))
        return LOST_ALPHA;
    const struct dn_format a = dn_pixels_format(from, 0, 0), b = dn_pixels_format(to, 0, 0);
    const bool holds_chroma =
        a.planes == 1 || (b.planes > 1 && a.rgb == b.rgb && b.chroma_shift_x <= a.chroma_shift_x &&
                          b.chroma_shift_y <= a.chroma_shift_y);
    return holds_chroma && b.depth >= a.depth ? WIDER : NARROWER;
}

static bool y4m_holds(enum AVPixelFormat pixels)
{
    const char *name = av_get_pix_fmt_name(pixels);
    const struct dn_format format = dn_pixels_format(pixels, 0, 0);
    return (av_strstart(name, "yuv", NULL) || av_strstart(name, "gray", NULL)) &&
           !strstr(name, "be") && !strstr(name, "msb") && !strchr(name, 'f') &&
           format.depth <= 16 && format.chroma_shift_y <= FFMIN(format.chroma_shift_x, 1) &&
           pixels != AV_PIX_FMT_YUVJ411P && pixels != AV_PIX_FMT_GRAY14 &&
           (!dn_pixels_have_alpha(pixels) || pixels == AV_PIX_FMT_YUVA444P);
}

/* The formats that the target takes, ending with AV_PIX_FMT_NONE; NULL for any. */
static const enum AVPixelFormat *formats_of(const struct dn_target *target, int depth,
                                            enum AVPixelFormat list[MAX_FORMATS])
{
    if (!dn_container_is_y4m(target->container))
        return dn_encoder_formats(target->codec);
    int count = 0;
    for (const AVPixFmtDescriptor *desc = NULL; (desc = av_pix_fmt_desc_next(desc));)
        if (count < MAX_FORMATS - 1 && y4m_holds(av_pix_fmt_desc_get_id(desc)) &&
            desc->comp[0].depth <= FFMAX(depth, 8))
            list[count++] = av_pix_fmt_desc_get_id(desc);
    list[count] = AV_PIX_FMT_NONE;
    return list;
}

static enum AVPixelFormat nearest_format(const struct dn_target *target, enum AVPixelFormat wanted)
{
    enum AVPixelFormat list[MAX_FORMATS], alike = AV_PIX_FMT_NONE, best = AV_PIX_FMT_NONE;
    const enum AVPixelFormat *format = formats_of(target, dn_pixels_depth(wanted), list);
    const bool new_jpeg = target->codec->id == AV_CODEC_ID_MJPEG && !target->same_codec;
    /* These play almost nowhere in RGB, so it is for a source that is so already, or on request. */
    const bool shun_rgb = !target->same_codec && !strcmp(target->encode->pixel_format, "source") &&
                          av_match_name(avcodec_get_name(target->codec->id), "h264,hevc,vp9,av1");
    if (!format)
        return wanted;
    for (; *format != AV_PIX_FMT_NONE; format++) {
        /* The yuvj formats would force a full range, which only JPEG is sure to want. */
        if (*format != wanted && dn_pixels_are_jpeg(*format) != new_jpeg)
            continue;
        if (shun_rgb && dn_pixels_are_rgb(*format))
            continue;
        if (*format == wanted && dn_pixels_are_jpeg(wanted) >= new_jpeg)
            return wanted;
        if (av_pix_fmt_desc_get(*format)->flags & (AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_HWACCEL) ||
            *format == wanted)
            continue;
        if (alike == AV_PIX_FMT_NONE && dn_pixels_equivalent(*format, wanted))
            alike = *format;
        best = av_find_best_pix_fmt_of_2(best, *format, wanted, dn_pixels_have_alpha(wanted), NULL);
    }
    return alike != AV_PIX_FMT_NONE ? alike : best;
}

/* What the job asks for, or else the source's format. */
static enum AVPixelFormat wanted_format(const struct dn_plan *plan)
{
    const struct dn_picture *source = &plan->setup.input->picture;
    if (strcmp(plan->setup.encode->pixel_format, "source") != 0)
        return av_get_pix_fmt(plan->setup.encode->pixel_format);
    if (source->cmyk)
        return strcmp(plan->container->usual, "mjpeg") ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_YUVJ444P;
    return source->first->format == AV_PIX_FMT_PAL8 ? source->pixels : source->first->format;
}

static bool rate_is_given(const struct dn_encode *encode)
{
    return !isnan(encode->quality) || !isnan(encode->bitrate);
}

static bool aim(const struct dn_plan *plan, enum AVCodecID id, const struct dn_recipe *recipe,
                struct dn_target *target)
{
    const struct dn_plan_setup *setup = &plan->setup;
    *target = (struct dn_target){.input = setup->input,
                                 .encode = setup->encode,
                                 .container = plan->container,
                                 .recipe = recipe,
                                 .codec = dn_recipe_codec(recipe, id),
                                 .same_codec = id == setup->input->decoder->id,
                                 .threads = setup->threads};
    if (!target->codec)
        return false;
    const enum AVPixelFormat wanted = wanted_format(plan);
    target->lossless = target->same_codec && setup->input->picture.lossless &&
                       recipe->traits & DN_BOTH_WAYS && !rate_is_given(setup->encode) &&
                       !setup->encode->profile;
    target->profile = dn_target_profile(target, wanted);
    target->pixels = dn_target_profile_pixels(target, wanted);
    if (target->pixels == AV_PIX_FMT_NONE)
        target->pixels = nearest_format(target, wanted);
    return target->pixels != AV_PIX_FMT_NONE;
}

/* Opens the codec's first encoder that loses no more than allowed and that the container takes.
 * Otherwise err says what stood in the way last. */
static bool try_codec(struct dn_plan *plan, enum AVCodecID id, enum loss allowed,
                      struct dn_error *err)
{
    const struct dn_recipe *named =
        plan->setup.encode->codec ? dn_recipe_named(plan->setup.encode->codec) : NULL;
    const bool nvenc = named && named->traits & DN_NVENC;
    const enum AVPixelFormat wanted = wanted_format(plan);
    for (const struct dn_recipe *recipe = nvenc ? named : dn_recipe_next(id, NULL); recipe;
         recipe = nvenc ? NULL : dn_recipe_next(id, recipe)) {
        struct dn_target target;
        if (!aim(plan, id, recipe, &target) || loss_between(wanted, target.pixels) > allowed)
            continue;
        dn_encoder_close(&plan->encoder);
        if (dn_encoder_open(&plan->encoder, &target, plan->setup.hardware, err))
            continue;
        const int code = dn_mux_try(plan, plan->container, NULL);
        if (code >= 0)
            return true;
        dn_fail_av(err, DN_UNSUPPORTED_FORMAT, code, "%s cannot hold this %s picture",
                   DN_CONTAINER_NAME(plan->container), avcodec_get_name(id));
    }
    return false;
}

static bool try_gradually(struct dn_plan *plan, const char *codecs, enum loss most,
                          struct dn_error *err)
{
    for (enum loss allowed = SAME; allowed <= most; allowed++) {
        char list[128], *rest = list;
        av_strlcpy(list, codecs, sizeof list);
        for (const char *name; (name = strsep(&rest, ","));) {
            const AVCodecDescriptor *codec = avcodec_descriptor_get_by_name(name);
            if (codec && dn_container_may_hold(plan->container, codec->id) &&
                try_codec(plan, codec->id, allowed, err))
                return true;
        }
    }
    return false;
}

static bool may_keep_codec(const struct dn_plan *plan)
{
    const struct dn_input *input = plan->setup.input;
    const enum AVCodecID id = input->decoder->id;
    /* Uncompressed pictures have no layout that containers agree on, and few players know the
     * codecs of still images, or QuickTime Animation, in other containers. */
    const bool same_family = dn_container_matches(plan->container, input);
    if (id == AV_CODEC_ID_RAWVIDEO)
        return same_family || !strcmp(plan->container->extensions, "nut");
    return same_family ||
           (id != AV_CODEC_ID_QTRLE && (!input->is_still || id == AV_CODEC_ID_MJPEG));
}

static bool choose_for_source(struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_container *container = plan->container;
    const char *source = avcodec_get_name(input->decoder->id);
    /* FFmpeg's encoders for these take 10 bits of the 12 that they may hold. */
    const bool at_any_depth = av_match_name(source, "prores,dnxhd") || plan->setup.encode->profile;
    if (may_keep_codec(plan) && try_gradually(plan, source, at_any_depth ? NARROWER : WIDER, err))
        return true;
    const struct dn_error first = *err;
    const bool lossless_home = av_match_name(container->muxer, "matroska,avi,nut");
    if (!((input->picture.lossless && lossless_home && !rate_is_given(plan->setup.encode) &&
           try_gradually(plan, "ffv1", WIDER, err)) ||
          try_gradually(plan, container->usual, plan->setup.to_pipe ? LOST_ALPHA : NARROWER,
                        err))) {
        if (first.status)
            *err = first;
        return false;
    }
    const struct dn_target *target = &plan->encoder.target;
    if (!target->same_codec && !(container->traits & DN_STILL) && !dn_container_is_y4m(container))
        dn_warn(input->setup.report, "codec_changed",
                "%s cannot be written into %s here, so the picture is %s", source,
                DN_CONTAINER_NAME(container), avcodec_get_name(target->codec->id));
    return true;
}

static enum dn_status refuse(struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_plan_setup *setup = &plan->setup;
    const enum AVPixelFormat wanted = wanted_format(plan);
    const char *name = DN_CONTAINER_NAME(plan->container);
    const char *codec = setup->encode->codec ? dn_codec_names[setup->encode->codec] : "any codec";
    const struct dn_recipe *named = dn_recipe_named(setup->encode->codec);
    if (err->status && (err->status != DN_UNSUPPORTED_FORMAT || named->traits & DN_NVENC))
        return err->status;
    struct dn_error ignored;
    if (dn_pixels_have_alpha(wanted) &&
        try_gradually(plan,
                      setup->encode->codec ? avcodec_get_name(named->id) : plan->container->usual,
                      LOST_ALPHA, &ignored) &&
        !dn_pixels_have_alpha(plan->encoder.target.pixels))
        return dn_fail(err, DN_STREAM_NOT_STORABLE,
                       "the picture's alpha cannot be kept with %s in %s; use prores in mov or "
                       "ffv1 in mkv, or set a pixel_format without alpha",
                       codec, name);
    if (setup->encode->codec && !dn_container_may_hold(plan->container, named->id))
        dn_fail(err, DN_UNSUPPORTED_FORMAT, "%s cannot hold %s", name, codec);
    else if (setup->encode->codec && !err->status && !dn_recipe_codec(named, named->id))
        dn_fail(err, DN_UNSUPPORTED_FORMAT, "this build of FFmpeg has no encoder for %s", codec);
    else if (!err->status)
        dn_fail(err, DN_UNSUPPORTED_FORMAT, "%s cannot be written with %s into %s",
                av_get_pix_fmt_name(wanted), codec, name);
    /* If the encoder opened, only the container stood in the way. */
    const bool editing = named->id == AV_CODEC_ID_PRORES || named->id == AV_CODEC_ID_DNXHD;
    const bool homeless =
        setup->encode->codec && (!dn_container_may_hold(plan->container, named->id) ||
                                 (plan->encoder.context && avcodec_is_open(plan->encoder.context)));
    return dn_fail(err, DN_UNSUPPORTED_FORMAT, "%.900s; %s", err->message,
                   !homeless ? "ffv1 in mkv takes any picture"
                   : editing ? "use mov"
                             : "use mkv");
}

static enum dn_status check_format_name(const struct dn_plan *plan, struct dn_error *err)
{
    const enum AVPixelFormat wanted = wanted_format(plan);
    const uint64_t odd = AV_PIX_FMT_FLAG_HWACCEL | AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BAYER |
                         AV_PIX_FMT_FLAG_FLOAT;
    if (wanted != AV_PIX_FMT_NONE && !(av_pix_fmt_desc_get(wanted)->flags & odd))
        return DN_OK;
    dn_fail(err, DN_INVALID_FIELD,
            "pixel_format is \"%s\"; use source, or one of FFmpeg's names such as yuv420p10le",
            plan->setup.encode->pixel_format);
    return dn_blame(err, "/encode/pixel_format");
}

/* Holds the settings against the codec that "source" turned out to mean. */
static enum dn_status check_settings(const struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_target *target = &plan->encoder.target;
    const struct dn_encode *encode = plan->setup.encode;
    const int props = avcodec_descriptor_get(target->codec->id)->props;
    if (target->recipe->setting)
        return dn_encode_check_for(encode, target->recipe->setting, err);
    const bool fixed = !target->recipe->set_up || props & AV_CODEC_PROP_LOSSLESS;
    if (!encode->profile && !(fixed && rate_is_given(encode)))
        return DN_OK;
    const char *field = encode->profile          ? "/encode/profile"
                        : isnan(encode->quality) ? "/encode/bitrate"
                                                 : "/encode/quality";
    dn_fail(err, DN_INVALID_FIELD, "the output is %s, which takes no %s; name a codec as well",
            dn_container_is_y4m(plan->container) ? "y4m" : avcodec_get_name(target->codec->id),
            strrchr(field, '/') + 1);
    return dn_blame(err, field);
}

static enum dn_status report_format(const struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_target *target = &plan->encoder.target;
    const struct dn_input *input = plan->setup.input;
    const enum AVPixelFormat wanted = wanted_format(plan), source = input->picture.first->format;
    const bool asked = strcmp(plan->setup.encode->pixel_format, "source") != 0;
    if (asked && !dn_pixels_equivalent(wanted, target->pixels)) {
        dn_fail(err, DN_UNSUPPORTED_FORMAT, "%s cannot write %s here; the nearest is %s",
                dn_target_name(target), av_get_pix_fmt_name(wanted),
                av_get_pix_fmt_name(target->pixels));
        return dn_blame(err, "/encode/pixel_format");
    }
    const bool grey_palette = source == AV_PIX_FMT_PAL8 && target->pixels == AV_PIX_FMT_GRAY8;
    if (input->picture.cmyk)
        dn_warn(input->setup.report, "pixel_format_changed",
                "the picture is CMYK, and becomes RGB without its colour profile");
    else if (!asked && !grey_palette && !dn_pixels_equivalent(source, target->pixels))
        dn_warn(input->setup.report, "pixel_format_changed",
                "the picture is %s, and %s is given %s", av_get_pix_fmt_name(source),
                dn_target_name(target), av_get_pix_fmt_name(target->pixels));
    return DN_OK;
}

enum dn_status dn_plan_choose_encoder(struct dn_plan *plan, struct dn_error *err)
{
    const struct dn_encode *encode = plan->setup.encode;
    if (check_format_name(plan, err))
        return err->status;
    const struct dn_recipe *source = dn_recipe_next(plan->setup.input->decoder->id, NULL);
    if (!encode->codec && encode->profile) {
        if (!source || !source->setting) {
            dn_fail(err, DN_INVALID_FIELD, "the source's codec has no profiles here; name a codec");
            return dn_blame(err, "/encode/profile");
        }
        if (dn_encode_check_for(encode, source->setting, err))
            return err->status;
    }
    err->status = DN_OK;
    const bool found =
        encode->codec ? try_gradually(plan, avcodec_get_name(dn_recipe_named(encode->codec)->id),
                                      NARROWER, err)
                      : choose_for_source(plan, err);
    if (!found)
        return refuse(plan, err);
    return check_settings(plan, err) || report_format(plan, err) ? err->status : DN_OK;
}
