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
};

struct dn_encode {
    enum dn_codec codec;
};

extern const struct dn_param dn_encode_params[];

/* Refuses settings that conflict, naming the field in err->pointer. It calls no FFmpeg code. */
enum dn_status dn_encode_check(const struct dn_encode *encode, struct dn_error *err);

#endif
