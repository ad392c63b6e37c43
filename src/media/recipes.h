/* How each encoder is set up to give back what came in. */
#ifndef DN_MEDIA_RECIPES_H
#define DN_MEDIA_RECIPES_H

#include "media/container.h"
#include "media/encode_settings.h"

struct dn_recipe;

/* One way to encode the picture. */
struct dn_target {
    const struct dn_input *input;
    const struct dn_encode *encode;
    const struct dn_container *container;
    const struct dn_recipe *recipe;
    const AVCodec *codec;
    enum AVPixelFormat pixels; /* what the encoder is given */
    enum dn_profile profile;
    bool same_codec; /* as the source's */
    bool lossless;
    int threads;
};

enum dn_recipe_trait {
    DN_CAPTIONS = 1 << 0,
    DN_FIELDS = 1 << 1, /* the encoder has an interlaced mode to turn on */
    DN_HDR10 = 1 << 2,  /* the values go into the bitstream */
    DN_NVENC = 1 << 3,
    DN_BOTH_WAYS = 1 << 4, /* it has a lossless mode too */
};

struct dn_recipe {
    enum AVCodecID id;
    const char *encoder;   /* NULL for FFmpeg's default */
    enum dn_codec setting; /* its name in encode.codec, or DN_CODEC_SOURCE for none */
    unsigned traits;
    void (*set_up)(const struct dn_target *target, AVCodecContext *context, AVDictionary **options);
};

/* The next recipe for the codec, best first; start with NULL. Every lossless codec has one. */
const struct dn_recipe *dn_recipe_next(enum AVCodecID id, const struct dn_recipe *previous);

const struct dn_recipe *dn_recipe_named(enum dn_codec setting);

/* NULL if this build of FFmpeg lacks it. */
const AVCodec *dn_recipe_codec(const struct dn_recipe *recipe, enum AVCodecID id);

/* The encoder's name, for people. */
const char *dn_target_name(const struct dn_target *target);

/* The profile that was asked for, or the source's, or the one that suits pixels. */
enum dn_profile dn_target_profile(const struct dn_target *target, enum AVPixelFormat pixels);

/* The one format that the target's profile allows for such pictures, or AV_PIX_FMT_NONE. */
enum AVPixelFormat dn_target_profile_pixels(const struct dn_target *target,
                                            enum AVPixelFormat pixels);

/* The source's mastering display or content light level, from its bitstream or else its
 * container; NULL if it has none. */
const void *dn_source_hdr(const struct dn_input *input, enum AVPacketSideDataType type,
                          size_t *size);

#endif
