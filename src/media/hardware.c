/* FFmpeg's CUDA device, and the trying of its codecs. */
#include "media/hardware.h"

#include <libavutil/base64.h>
#include <libavutil/hwcontext.h>

/* These two types are all that FFmpeg's header takes from cuda.h, which a CPU build lacks. */
#define CUDA_VERSION 0
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
#include <libavutil/hwcontext_cuda.h>

enum {
    TRIAL_SIDE_PX = 192
};

/* The codecs whose decoding is exact by definition. Each has a grey key frame to try it with. */
static const struct {
    enum AVCodecID id;
    const char *name, *key_frame;
} codecs[] = {
    {AV_CODEC_ID_H264, "h264",
     "AAAAAWdkAAys2UMGbARAAAADAEAAAAyDxQplgAAAAAFo6+PLIsAAAAFliIQAK//+9nN8JXJY43mS9yy/"
     "LoSXL9iLwxyIBl2xrww/kMAABtABKx0lHJOBaQ=="},
    {AV_CODEC_ID_HEVC, "hevc",
     "AAAAAUABDAH//wFgAAADAJAAAAMAAAMAPJWYCQAAAAFCAQEBYAAAAwCQAAADAAADADygGCAwWWVmkkyv"
     "AWgIAAADAAgAAAMAyEAAAAABRAHBcrRiQAAAASgBrx1kpYD3AVvWvscAH9E0XKlxygUY/5MNlCVM"},
    {AV_CODEC_ID_VP9, "vp9", "gkmDQgAL8Av2ADgkHBhKAAAwYAAAE7gYAAJjKIvIAA=="},
    {AV_CODEC_ID_AV1, "av1", "EgAKCwAAAAO9/fn/8wCAMhEQAJAAAACgAACAAbVIhxY9dg=="},
};

AVBufferRef *dn_hardware_open(const struct dn_stream *stream)
{
    char index[16];
    snprintf(index, sizeof index, "%d", stream->device.index);
    AVBufferRef *device = NULL;
    if (stream->device.backend->shares_host_memory ||
        av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_CUDA, index, NULL,
                               AV_CUDA_USE_PRIMARY_CONTEXT) < 0)
        return NULL;
    AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)device->data)->hwctx;
    cuda->stream = stream->handle;
    return device;
}

const AVCodec *dn_hardware_decoder(enum AVCodecID id)
{
    for (size_t i = 0; i < sizeof codecs / sizeof *codecs; i++)
        if (codecs[i].id == id)
            return avcodec_find_decoder_by_name(codecs[i].name);
    return NULL;
}

bool dn_hardware_matches(const struct dn_input *input)
{
    const struct dn_picture *picture = &input->picture;
    return dn_hardware_decoder(input->decoder->id) && picture->plain_start &&
           !picture->interlaced && !picture->lossless &&
           !(picture->format.width % 2 || picture->format.height % 2) &&
           (dn_pixels_equivalent(picture->pixels, AV_PIX_FMT_NV12) ||
            dn_pixels_equivalent(picture->pixels, AV_PIX_FMT_P010));
}

static enum AVPixelFormat choose_cuda(AVCodecContext *decoder, const enum AVPixelFormat *formats)
{
    const enum AVPixelFormat *last = formats;
    for (; *formats != AV_PIX_FMT_NONE; last = formats++)
        if (*formats == AV_PIX_FMT_CUDA)
            return *formats;
    /* The card has refused. Software is last in the list, and serves for a later part of a clip. */
    return avcodec_is_open(decoder) ? *last : AV_PIX_FMT_NONE;
}

bool dn_hardware_start_decoding(AVCodecContext *decoder, AVBufferRef *device, const AVPacket *first)
{
    decoder->hw_device_ctx = av_buffer_ref(device);
    decoder->get_format = choose_cuda;
    decoder->thread_count = 1;
    return avcodec_open2(decoder, NULL, NULL) >= 0 && avcodec_send_packet(decoder, first) >= 0 &&
           decoder->pix_fmt == AV_PIX_FMT_CUDA;
}

enum AVPixelFormat dn_hardware_pixels(const AVFrame *frame)
{
    return ((const AVHWFramesContext *)frame->hw_frames_ctx->data)->sw_format;
}

enum dn_status dn_hardware_fetch(AVFrame *host, const AVFrame *frame, struct dn_error *err)
{
    if (frame->format != AV_PIX_FMT_CUDA)
        return av_frame_ref(host, frame) < 0 ? dn_fail_memory(err) : DN_OK;
    const int code = av_hwframe_transfer_data(host, frame, 0);
    if (code < 0)
        return dn_fail_av(err, DN_GPU_FAILURE, code, "cannot copy a frame from the GPU");
    return av_frame_copy_props(host, frame) < 0 ? dn_fail_memory(err) : DN_OK;
}

AVBufferRef *dn_hardware_frames(AVBufferRef *device, enum AVPixelFormat pixels, int width,
                                int height)
{
    AVBufferRef *pool = av_hwframe_ctx_alloc(device);
    if (!pool)
        return NULL;
    AVHWFramesContext *frames = (AVHWFramesContext *)pool->data;
    frames->format = AV_PIX_FMT_CUDA;
    frames->sw_format = pixels;
    frames->width = width;
    frames->height = height;
    if (av_hwframe_ctx_init(pool) < 0)
        av_buffer_unref(&pool);
    return pool;
}

enum dn_status dn_hardware_take_frame(AVBufferRef *frames, AVFrame *frame, struct dn_error *err)
{
    if (av_hwframe_get_buffer(frames, frame, 0) < 0)
        return dn_fail(err, DN_GPU_OUT_OF_MEMORY, "cannot take device memory for NVENC");
    return DN_OK;
}

static bool decodes(AVBufferRef *device, const char *name, const char *key_frame)
{
    const AVCodec *codec = avcodec_find_decoder_by_name(name);
    AVCodecContext *decoder = codec ? avcodec_alloc_context3(codec) : NULL;
    AVPacket *packet = av_packet_alloc();
    bool works = decoder && packet && av_new_packet(packet, (int)strlen(key_frame)) >= 0;
    if (works) {
        av_shrink_packet(packet, av_base64_decode(packet->data, key_frame, packet->size));
        works = dn_hardware_start_decoding(decoder, device, packet);
    }
    av_packet_free(&packet);
    avcodec_free_context(&decoder);
    return works;
}

static bool encodes(AVBufferRef *device, const char *name)
{
    const AVCodec *codec = avcodec_find_encoder_by_name(name);
    AVCodecContext *encoder = codec ? avcodec_alloc_context3(codec) : NULL;
    if (!encoder)
        return false;
    encoder->width = encoder->height = TRIAL_SIDE_PX;
    encoder->time_base = (AVRational){1, 25};
    encoder->pix_fmt = AV_PIX_FMT_NV12;
    encoder->hw_device_ctx = av_buffer_ref(device);
    const bool works = avcodec_open2(encoder, NULL, NULL) >= 0;
    avcodec_free_context(&encoder);
    return works;
}

static void append(char *list, size_t size, const char *name)
{
    const size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? " " : "", name);
}

struct dn_hardware_codecs dn_hardware_codecs(const struct dn_device *device)
{
    struct dn_hardware_codecs found = {0};
    struct dn_stream stream;
    struct dn_error ignored;
    if (device->backend->shares_host_memory || dn_stream_open(&stream, device, 1, &ignored))
        return found;
    AVBufferRef *hardware = dn_hardware_open(&stream);
    for (size_t i = 0; hardware && i < sizeof codecs / sizeof *codecs; i++)
        if (decodes(hardware, codecs[i].name, codecs[i].key_frame))
            append(found.decode, sizeof found.decode, codecs[i].name);
    const char *const encoders[] = {"h264_nvenc", "hevc_nvenc"};
    for (size_t i = 0; hardware && i < sizeof encoders / sizeof *encoders; i++)
        if (encodes(hardware, encoders[i]))
            append(found.encode, sizeof found.encode, encoders[i]);
    av_buffer_unref(&hardware);
    dn_stream_close(&stream);
    return found;
}
