/* The table of "encode" settings, and which of them go together. */
#include "media/encode_settings.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const dn_codec_names[] = {"source", "h264", "hevc",       "av1",        "vp9", "prores",
                                      "dnxhr",  "ffv1", "h264_nvenc", "hevc_nvenc", NULL};
const char *const dn_profile_names[] = {"auto",     "baseline", "main",   "high",   "high10",
                                        "high422",  "high444",  "main10", "proxy",  "lt",
                                        "standard", "hq",       "4444",   "4444xq", "lb",
                                        "sq",       "hqx",      "444",    NULL};
const char *const dn_speed_names[] = {"ultrafast", "superfast", "veryfast", "faster",   "fast",
                                      "medium",    "slow",      "slower",   "veryslow", NULL};

const struct dn_param dn_encode_params[] = {
    DN_PARAM(struct dn_encode, codec, .choices = dn_codec_names,
             .help = "The picture's codec; source keeps the input's"),
    DN_PARAM(struct dn_encode, profile, .choices = dn_profile_names,
             .help = "The H.264, HEVC, ProRes or DNxHR profile; auto follows the input"),
    DN_PARAM(struct dn_encode, quality, .automatic = true, .max = 63,
             .help = "Constant quality (CRF), lower is better; auto is 16 for H.264, 18 for the "
                     "rest"),
    DN_PARAM(struct dn_encode, bitrate, .automatic = true, .min = 1e4, .max = 2e9,
             .help = "Mean bits a second, in place of quality"),
    DN_PARAM(struct dn_encode, speed, .choices = dn_speed_names, .def = DN_SPEED_MEDIUM,
             .help = "Trades the encoder's time for the output's size"),
    DN_PARAM(struct dn_encode, pixel_format, .def_text = "source",
             .help = "The output's pixel format by FFmpeg's name, such as yuv420p10le"),
    {0},
};

#define P(name) (1U << DN_PROFILE_##name)

static const struct {
    unsigned profiles;
    double max_quality; /* 0: it takes neither quality nor bitrate */
} takes[DN_CODEC_COUNT] = {
    [DN_CODEC_H264] = {P(BASELINE) | P(MAIN) | P(HIGH) | P(HIGH10) | P(HIGH422) | P(HIGH444), 51},
    [DN_CODEC_HEVC] = {P(MAIN) | P(MAIN10), 51},
    [DN_CODEC_AV1] = {0, 63},
    [DN_CODEC_VP9] = {0, 63},
    [DN_CODEC_PRORES] = {P(PROXY) | P(LT) | P(STANDARD) | P(HQ) | P(4444) | P(4444XQ), 0},
    [DN_CODEC_DNXHR] = {P(LB) | P(SQ) | P(HQ) | P(HQX) | P(444), 0},
    [DN_CODEC_H264_NVENC] = {P(BASELINE) | P(MAIN) | P(HIGH), 51},
    [DN_CODEC_HEVC_NVENC] = {P(MAIN) | P(MAIN10), 51},
};

static enum dn_status at(const char *field, struct dn_error *err)
{
    snprintf(err->pointer, sizeof err->pointer, "/encode/%s", field);
    return err->status;
}

static enum dn_status refuse_profile(enum dn_profile profile, enum dn_codec codec,
                                     struct dn_error *err)
{
    char list[128] = "auto";
    for (int i = 0; dn_profile_names[i]; i++) {
        const size_t used = strlen(list);
        if (takes[codec].profiles >> i & 1)
            snprintf(list + used, sizeof list - used, ", %s", dn_profile_names[i]);
    }
    dn_fail(err, DN_INVALID_FIELD, "%s has no profile \"%s\"; use one of %s", dn_codec_names[codec],
            dn_profile_names[profile], list);
    return at("profile", err);
}

enum dn_status dn_encode_check_for(const struct dn_encode *encode, enum dn_codec codec,
                                   struct dn_error *err)
{
    if (encode->profile && !(takes[codec].profiles >> encode->profile & 1))
        return refuse_profile(encode->profile, codec, err);
    const char *rate = !isnan(encode->quality)   ? "quality"
                       : !isnan(encode->bitrate) ? "bitrate"
                                                 : NULL;
    if (rate && !takes[codec].max_quality) {
        dn_fail(err, DN_INVALID_FIELD, "%s takes no %s; %s", dn_codec_names[codec], rate,
                takes[codec].profiles ? "its profile sets the rate" : "it is lossless");
        return at(rate, err);
    }
    if (encode->quality > takes[codec].max_quality) {
        dn_fail(err, DN_INVALID_FIELD, "quality is %g; %s takes 0 to %g", encode->quality,
                dn_codec_names[codec], takes[codec].max_quality);
        return at("quality", err);
    }
    return DN_OK;
}

enum dn_status dn_encode_check(const struct dn_encode *encode, struct dn_error *err)
{
    if (!isnan(encode->quality) && !isnan(encode->bitrate)) {
        dn_fail(err, DN_INVALID_FIELD, "give quality or bitrate, not both");
        return at("bitrate", err);
    }
    return encode->codec ? dn_encode_check_for(encode, encode->codec, err) : DN_OK;
}
