/* Profiles, and the pixel formats that they imply. */
#include "media/recipes.h"

static enum dn_profile source_profile(const struct dn_target *target)
{
    static const enum dn_profile prores[] = {DN_PROFILE_PROXY, DN_PROFILE_LT,   DN_PROFILE_STANDARD,
                                             DN_PROFILE_HQ,    DN_PROFILE_4444, DN_PROFILE_4444XQ},
                                 dnx[] = {DN_PROFILE_AUTO, DN_PROFILE_LB,  DN_PROFILE_SQ,
                                          DN_PROFILE_HQ,   DN_PROFILE_HQX, DN_PROFILE_444};
    const struct dn_picture *source = &target->input->picture;
    const int profile = source->profile;
    if (target->codec->id == AV_CODEC_ID_H264 && !target->lossless && profile > 0)
        return (profile & 0xff) == DN_AV_PROFILE(H264_BASELINE) && !source->interlaced
                   ? DN_PROFILE_BASELINE
               : profile == DN_AV_PROFILE(H264_MAIN) ? DN_PROFILE_MAIN
                                                     : DN_PROFILE_AUTO;
    if (profile < 0 || profile > 5)
        return DN_PROFILE_AUTO;
    if (target->codec->id == AV_CODEC_ID_DNXHD)
        return dnx[profile];
    return target->codec->id == AV_CODEC_ID_PRORES ? prores[profile] : DN_PROFILE_AUTO;
}

enum dn_profile dn_target_profile(const struct dn_target *target, enum AVPixelFormat pixels)
{
    if (target->encode->profile)
        return target->encode->profile;
    const struct dn_format format = dn_pixels_format(pixels, 0, 0);
    const bool full_chroma = format.planes > 1 && !format.chroma_shift_x;
    const bool as_source = target->same_codec && pixels == target->input->picture.first->format;
    const enum dn_profile kept = as_source ? source_profile(target) : DN_PROFILE_AUTO;
    if (kept)
        return kept;
    if (target->codec->id == AV_CODEC_ID_PRORES)
        return full_chroma || dn_pixels_have_alpha(pixels) ? DN_PROFILE_4444 : DN_PROFILE_HQ;
    if (target->codec->id != AV_CODEC_ID_DNXHD ||
        (as_source && !target->encode->codec && !full_chroma)) /* DNxHD stays DNxHD */
        return DN_PROFILE_AUTO;
    return full_chroma ? DN_PROFILE_444 : format.depth > 8 ? DN_PROFILE_HQX : DN_PROFILE_HQ;
}

enum AVPixelFormat dn_target_profile_pixels(const struct dn_target *target,
                                            enum AVPixelFormat pixels)
{
    const bool deep = dn_pixels_depth(pixels) > 8;
    switch (target->profile) {
    case DN_PROFILE_BASELINE:
    case DN_PROFILE_MAIN:
    case DN_PROFILE_HIGH:
        return pixels == AV_PIX_FMT_YUVJ420P ? pixels : AV_PIX_FMT_YUV420P;
    case DN_PROFILE_HIGH10:
    case DN_PROFILE_MAIN10:
        return target->recipe->traits & DN_NVENC ? AV_PIX_FMT_P010 : AV_PIX_FMT_YUV420P10;
    case DN_PROFILE_HIGH422:
        return deep ? AV_PIX_FMT_YUV422P10 : AV_PIX_FMT_YUV422P;
    case DN_PROFILE_HIGH444:
        return deep ? AV_PIX_FMT_YUV444P10 : AV_PIX_FMT_YUV444P;
    case DN_PROFILE_4444:
    case DN_PROFILE_4444XQ:
        if (!target->encode->profile && pixels == AV_PIX_FMT_YUV422P12)
            return AV_PIX_FMT_YUV422P10;
        return dn_pixels_have_alpha(pixels) ? AV_PIX_FMT_YUVA444P10 : AV_PIX_FMT_YUV444P10;
    case DN_PROFILE_444:
        return dn_pixels_are_rgb(pixels) ? AV_PIX_FMT_GBRP10 : AV_PIX_FMT_YUV444P10;
    case DN_PROFILE_AUTO:
        return AV_PIX_FMT_NONE;
    default:
        return target->codec->id == AV_CODEC_ID_DNXHD && target->profile != DN_PROFILE_HQX
                   ? AV_PIX_FMT_YUV422P
                   : AV_PIX_FMT_YUV422P10;
    }
}
