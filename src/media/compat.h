/* Everything that differs between FFmpeg 5.1 and the newest release. */
#ifndef DN_MEDIA_COMPAT_H
#define DN_MEDIA_COMPAT_H

#include <stdbool.h>
#include <string.h>

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(59, 37, 100)
#error "denoised needs FFmpeg 5.1 or later, as in Debian 12 and Ubuntu 24.04"
#endif

#define DN_FFMPEG_6_1 (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100))
#define DN_FFMPEG_7_0 (LIBAVCODEC_VERSION_MAJOR >= 61)
#define DN_FFMPEG_7_1 (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 19, 100))
#define DN_FFMPEG_8_0 (LIBAVCODEC_VERSION_MAJOR >= 62)

#if DN_FFMPEG_7_0
typedef const uint8_t dn_written_byte;
#else
typedef uint8_t dn_written_byte;
#endif

#if DN_FFMPEG_6_1
#define DN_AV_PROFILE(name) AV_PROFILE_##name
#define DN_FRAME_DURATION(frame) ((frame)->duration)

static inline bool dn_frame_interlaced(const AVFrame *frame)
{
    return frame->flags & AV_FRAME_FLAG_INTERLACED;
}

static inline bool dn_frame_top_first(const AVFrame *frame)
{
    return frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST;
}

static inline void dn_frame_set_fields(AVFrame *frame, bool interlaced, bool top_first)
{
    frame->flags &= ~(AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST);
    frame->flags |= (interlaced ? AV_FRAME_FLAG_INTERLACED : 0) |
                    (top_first ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
}

/* The frame that comes of the packet will have its number. */
static inline void dn_packet_set_number(AVCodecContext *decoder, AVPacket *packet, int64_t number)
{
    decoder->flags |= AV_CODEC_FLAG_COPY_OPAQUE;
    packet->opaque = (void *)(intptr_t)number; // NOLINT(performance-no-int-to-ptr)
}

static inline int64_t dn_frame_number(const AVFrame *frame)
{
    return (intptr_t)frame->opaque;
}

static inline int dn_side_data_count(const AVStream *stream)
{
    return stream->codecpar->nb_coded_side_data;
}

static inline const AVPacketSideData *dn_side_data_at(const AVStream *stream, int index)
{
    return &stream->codecpar->coded_side_data[index];
}

static inline uint8_t *dn_side_data_new(AVStream *stream, enum AVPacketSideDataType type,
                                        size_t size)
{
    AVCodecParameters *par = stream->codecpar;
    AVPacketSideData *entry =
        av_packet_side_data_new(&par->coded_side_data, &par->nb_coded_side_data, type, size, 0);
    return entry ? entry->data : NULL;
}
#else
#define DN_AV_PROFILE(name) FF_PROFILE_##name
#define DN_FRAME_DURATION(frame) ((frame)->pkt_duration)

static inline bool dn_frame_interlaced(const AVFrame *frame)
{
    return frame->interlaced_frame;
}

static inline bool dn_frame_top_first(const AVFrame *frame)
{
    return frame->top_field_first;
}

static inline void dn_frame_set_fields(AVFrame *frame, bool interlaced, bool top_first)
{
    frame->interlaced_frame = interlaced;
    frame->top_field_first = top_first;
}

static inline void dn_packet_set_number(AVCodecContext *decoder, AVPacket *packet, int64_t number)
{
    (void)packet;
    decoder->reordered_opaque = number;
}

static inline int64_t dn_frame_number(const AVFrame *frame)
{
    return frame->reordered_opaque;
}

static inline int dn_side_data_count(const AVStream *stream)
{
    return stream->nb_side_data;
}

static inline const AVPacketSideData *dn_side_data_at(const AVStream *stream, int index)
{
    return &stream->side_data[index];
}

static inline uint8_t *dn_side_data_new(AVStream *stream, enum AVPacketSideDataType type,
                                        size_t size)
{
    return av_stream_new_side_data(stream, type, size);
}
#endif

static inline const AVPacketSideData *dn_side_data(const AVStream *stream,
                                                   enum AVPacketSideDataType type)
{
    for (int i = 0; i < dn_side_data_count(stream); i++)
        if (dn_side_data_at(stream, i)->type == type)
            return dn_side_data_at(stream, i);
    return NULL;
}

/* NULL if the encoder takes any. */
static inline const enum AVPixelFormat *dn_encoder_formats(const AVCodec *codec)
{
#if DN_FFMPEG_7_1
    const void *formats = NULL;
    avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, &formats, NULL);
    return formats;
#else
    return codec->pix_fmts;
#endif
}

/* NULL if the encoder takes any. */
static inline const AVRational *dn_encoder_rates(const AVCodec *codec)
{
#if DN_FFMPEG_7_1
    const void *rates = NULL;
    avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_FRAME_RATE, 0, &rates, NULL);
    return rates;
#else
    return codec->supported_framerates;
#endif
}

/* Whether a codec that has both modes, such as VP9 or JPEG 2000, was used without loss. */
static inline bool dn_decoded_lossless(const AVCodecContext *decoder, const AVFrame *frame)
{
#if DN_FFMPEG_8_0
    (void)decoder;
    return frame->flags & AV_FRAME_FLAG_LOSSLESS;
#else
    (void)frame;
    return decoder->properties & FF_CODEC_PROPERTY_LOSSLESS;
#endif
}

/* The samples by which to put off a stream's packets for the Matroska muxer. The demuxer takes
 * Opus's delay off, and the old muxer did not put it back. */
static inline int dn_matroska_delay(const AVCodecParameters *par)
{
    return LIBAVFORMAT_VERSION_MAJOR < 60 && par->codec_id == AV_CODEC_ID_OPUS
               ? par->initial_padding
               : 0;
}

/* Lets the decoder's threads call get_buffer2 themselves. */
static inline void dn_allow_threaded_callbacks(AVCodecContext *decoder)
{
#if LIBAVCODEC_VERSION_MAJOR < 60
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    decoder->thread_safe_callbacks = 1;
#pragma GCC diagnostic pop
#else
    (void)decoder;
#endif
}

#endif
