/* NVDEC and NVENC through FFmpeg, in the context that the filters run in. */
#ifndef DN_MEDIA_HARDWARE_H
#define DN_MEDIA_HARDWARE_H

#include "media/input.h"

/* FFmpeg's handle for a stream's GPU, whose own work goes onto that stream. NULL on the CPU, or
 * when FFmpeg was built without CUDA. */
AVBufferRef *dn_hardware_open(const struct dn_stream *stream);

/* Whether NVDEC, on a card that takes it, gives the very samples that software gives. */
bool dn_hardware_matches(const struct dn_input *input);

/* The FFmpeg decoder that can drive NVDEC for this codec, or NULL. */
const AVCodec *dn_hardware_decoder(enum AVCodecID id);

/* Opens the decoder on the device and sends it a key frame. False if the card cannot decode it. */
bool dn_hardware_start_decoding(AVCodecContext *decoder, AVBufferRef *device,
                                const AVPacket *first);

/* How the samples of an AV_PIX_FMT_CUDA frame are laid out. */
enum AVPixelFormat dn_hardware_pixels(const AVFrame *frame);

/* Makes the empty frame host a reference to frame, or a copy of it if that is on the device. */
enum dn_status dn_hardware_fetch(AVFrame *host, const AVFrame *frame, struct dn_error *err);

/* A pool of frames in device memory, for NVENC. NULL if it cannot be had. */
AVBufferRef *dn_hardware_frames(AVBufferRef *device, enum AVPixelFormat pixels, int width,
                                int height);
enum dn_status dn_hardware_take_frame(AVBufferRef *frames, AVFrame *frame, struct dn_error *err);

struct dn_hardware_codecs {
    char decode[64], encode[64]; /* names with a space between them; empty for none */
};

/* Tries each codec on the device, which takes up to a second. */
struct dn_hardware_codecs dn_hardware_codecs(const struct dn_device *device);

#endif
