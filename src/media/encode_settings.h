/* The "encode" part of a job. */
#ifndef DN_MEDIA_ENCODE_SETTINGS_H
#define DN_MEDIA_ENCODE_SETTINGS_H

#include "base/param.h"

enum dn_codec {
    DN_CODEC_SOURCE,
    DN_CODEC_H264,
    DN_CODEC_HEVC,
    DN_CODEC_AV1,
    DN_CODEC_VP9,
    DN_CODEC_PRORES,
    DN_CODEC_DNXHR,
    DN_CODEC_FFV1,
    DN_CODEC_H264_NVENC,
    DN_CODEC_HEVC_NVENC,
    DN_CODEC_COUNT
};

enum dn_profile {
    DN_PROFILE_AUTO,
    DN_PROFILE_BASELINE,
    DN_PROFILE_MAIN,
    DN_PROFILE_HIGH,
    DN_PROFILE_HIGH10,
    DN_PROFILE_HIGH422,
    DN_PROFILE_HIGH444,
    DN_PROFILE_MAIN10,
    DN_PROFILE_PROXY,
    DN_PROFILE_LT,
    DN_PROFILE_STANDARD,
    DN_PROFILE_HQ,
    DN_PROFILE_4444,
    DN_PROFILE_4444XQ,
    DN_PROFILE_LB,
    DN_PROFILE_SQ,
    DN_PROFILE_HQX,
    DN_PROFILE_444,
};

enum dn_speed {
    DN_SPEED_ULTRAFAST,
    DN_SPEED_SUPERFAST,
    DN_SPEED_VERYFAST,
    DN_SPEED_FASTER,
    DN_SPEED_FAST,
    DN_SPEED_MEDIUM,
    DN_SPEED_SLOW,
    DN_SPEED_SLOWER,
    DN_SPEED_VERYSLOW,
};

struct dn_encode {
    enum dn_codec codec;
    enum dn_profile profile;
    double quality; /* NaN: the codec's own default */
    double bitrate; /* bits a second; NaN: quality decides */
    enum dn_speed speed;
    char pixel_format[32]; /* FFmpeg's name for it, or "source" */
};

extern const struct dn_param dn_encode_params[];
extern const char *const dn_codec_names[], *const dn_profile_names[], *const dn_speed_names[];

/* Refuses settings that conflict, naming the field in err->pointer. It calls no FFmpeg code. */
enum dn_status dn_encode_check(const struct dn_encode *encode, struct dn_error *err);

/* The same, once "source" is known to mean codec. */
enum dn_status dn_encode_check_for(const struct dn_encode *encode, enum dn_codec codec,
                                   struct dn_error *err);

#endif
