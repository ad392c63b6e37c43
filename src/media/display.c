/* swscale makes RGB of the right width; the light and the rotation are dealt with here. */
#include "media/display.h"

#include <math.h>

#include "media/convert.h"
#include "media/hardware.h"

enum {
    WHITE = 65535,
    MAX_STRETCH = 4
};

static const float GAMMA = 2.4f;
/* ITU-R BT.2408: the diffuse white of HDR, and the display that HLG is graded on. */
static const float WHITE_NITS = 203, HLG_PEAK_NITS = 1000;
/* HDR's light is kept up to this share of white; all that is brighter shares the rest. */
static const float KNEE = 0.5f;

typedef float matrix[3][3];

static const matrix same_primaries = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
static const matrix from_bt2020 = {
    {1.6605f, -0.5876f, -0.0728f}, {-0.1246f, 1.1329f, -0.0083f}, {-0.0182f, -0.1006f, 1.1187f}};
static const matrix from_p3 = {
    {1.2249f, -0.2249f, 0}, {-0.0421f, 1.0421f, 0}, {-0.0196f, -0.0786f, 1.0983f}};

struct grade {
    enum AVColorTransferCharacteristic transfer;
    const matrix *primaries;
    bool hdr;
    float light[WHITE + 1];   /* for each code */
    uint16_t code[WHITE + 1]; /* for the square root of light */
};

bool dn_display_is_hdr(const struct dn_input *input)
{
    const enum AVColorTransferCharacteristic transfer = input->picture.first->color_trc;
    return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
}

static const matrix *primaries_of(const struct dn_input *input)
{
    switch (input->picture.first->color_primaries) {
    case AVCOL_PRI_BT2020:
        return &from_bt2020;
    case AVCOL_PRI_SMPTE431:
    case AVCOL_PRI_SMPTE432:
        return &from_p3;
    case AVCOL_PRI_UNSPECIFIED:
        return dn_display_is_hdr(input) ? &from_bt2020 : &same_primaries;
    default:
        return &same_primaries;
    }
}

/* With white at 1; for HLG, the scene's light with its peak at 1. The curves are BT.2100's. */
static float light_of(enum AVColorTransferCharacteristic transfer, float signal)
{
    if (transfer == AVCOL_TRC_SMPTE2084) {
        const float root = powf(signal, 1 / 78.84375f);
        const float ratio = fmaxf(root - 0.8359375f, 0) / (18.8515625f - 18.6875f * root);
        return powf(ratio, 1 / 0.15930176f) * 10000 / WHITE_NITS;
    }
    if (transfer == AVCOL_TRC_ARIB_STD_B67)
        return signal <= 0.5f ? signal * signal / 3
                              : (expf((signal - 0.55991073f) / 0.17883277f) + 0.28466892f) / 12;
    return transfer == AVCOL_TRC_LINEAR ? signal : powf(signal, GAMMA);
}

static void grade_pixel(const struct grade *grade, uint16_t pixel[3])
{
    const float r = grade->light[pixel[0]], g = grade->light[pixel[1]], b = grade->light[pixel[2]];
    float gain = 1, light[3], brightest = 0;
    if (grade->transfer == AVCOL_TRC_ARIB_STD_B67)
        gain = HLG_PEAK_NITS / WHITE_NITS * powf(0.2627f * r + 0.6780f * g + 0.0593f * b, 0.2f);
    for (int c = 0; c < 3; c++) {
        const float *row = (*grade->primaries)[c];
        light[c] = FFMAX(gain * (row[0] * r + row[1] * g + row[2] * b), 0);
        brightest = FFMAX(brightest, light[c]);
    }
    /* All channels are dimmed alike, which keeps the hue. */
    float dim = 1;
    if (grade->hdr && brightest > KNEE)
        dim = (KNEE + (1 - KNEE) * (brightest - KNEE) / (brightest + 1 - 2 * KNEE)) / brightest;
    for (int c = 0; c < 3; c++)
        pixel[c] = grade->code[(int)(sqrtf(FFMIN(light[c] * dim, 1)) * WHITE)];
}

/* Ordinary video keeps its codes, as it does in a player. */
static enum dn_status regrade(const struct dn_rgb *rgb, const struct dn_input *input,
                              struct dn_error *err)
{
    const enum AVColorTransferCharacteristic transfer = input->picture.first->color_trc;
    const bool hdr = dn_display_is_hdr(input);
    if (!hdr && transfer != AVCOL_TRC_LINEAR && primaries_of(input) == &same_primaries)
        return DN_OK;
    struct grade *grade = av_malloc(sizeof *grade);
    if (!grade)
        return dn_fail_memory(err);
    grade->transfer = transfer;
    grade->primaries = primaries_of(input);
    grade->hdr = hdr;
    for (int i = 0; i <= WHITE; i++) {
        grade->light[i] = light_of(transfer, (float)i / WHITE);
        grade->code[i] = (uint16_t)lrintf(powf((float)i / WHITE, 2 / GAMMA) * WHITE);
    }
    for (size_t i = 0; i < (size_t)rgb->width * rgb->height; i++)
        grade_pixel(grade, rgb->samples + 3 * i);
    av_free(grade);
    return DN_OK;
}

static enum dn_status new_rgb(struct dn_rgb *rgb, int width, int height, struct dn_error *err)
{
    *rgb = (struct dn_rgb){av_malloc_array((size_t)width * height, sizeof(uint16_t[3])), width,
                           height};
    return rgb->samples ? DN_OK : dn_fail_memory(err);
}

/* The container's matrix overrules that of the bitstream or of a still's Exif. */
static const int32_t *display_matrix(const struct dn_input *input)
{
    static const int32_t upright[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    const AVPacketSideData *outer = dn_side_data(input->video, AV_PKT_DATA_DISPLAYMATRIX);
    const AVFrameSideData *inner =
        av_frame_get_side_data(input->picture.first, AV_FRAME_DATA_DISPLAYMATRIX);
    if (outer && outer->size >= sizeof upright)
        return (const int32_t *)outer->data;
    return inner && inner->size >= sizeof upright ? (const int32_t *)inner->data : upright;
}

/* To the nearest quarter turn. m takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). */
static enum dn_status turn(struct dn_rgb *out, const AVFrame *frame, const int32_t m[9],
                           struct dn_error *err)
{
    const bool sideways = llabs(m[1]) > llabs(m[0]);
    const bool reverse_x = m[sideways ? 1 : 0] < 0, reverse_y = m[sideways ? 3 : 4] < 0;
    const int width = frame->width, height = frame->height;
    if (new_rgb(out, sideways ? height : width, sideways ? width : height, err))
        return err->status;
    const size_t x_step = sideways ? height : 1, y_step = sideways ? 1 : width;
    for (int y = 0; y < height; y++) {
        const uint16_t *from = (const uint16_t *)(frame->data[0] + (size_t)y * frame->linesize[0]);
        uint16_t *to = out->samples + 3 * y_step * (reverse_y ? height - 1 - y : y);
        for (int x = 0; x < width; x++)
            memcpy(to + 3 * x_step * (reverse_x ? width - 1 - x : x), from + 3 * x,
                   sizeof(uint16_t[3]));
    }
    return DN_OK;
}

/* Only the width changes, so that lines and fields stay apart. */
static int display_width(const AVFrame *first)
{
    const AVRational aspect = first->sample_aspect_ratio;
    const double stretch = aspect.num > 0 && aspect.den > 0 ? av_q2d(aspect) : 1;
    const double width = first->width * av_clipd(stretch, 1.0 / MAX_STRETCH, MAX_STRETCH);
    return av_clip((int)lrint(width), 1, DN_MAX_SIDE_PX);
}

static enum dn_status convert(AVFrame *frame, const struct dn_input *input, int threads,
                              struct dn_error *err)
{
    const AVFrame *first = input->picture.first;
    const bool grey = input->picture.format.planes == 1;
    frame->colorspace = first->colorspace;
    frame->color_range = grey && !first->color_range ? AVCOL_RANGE_JPEG : first->color_range;
    dn_frame_set_fields(frame, input->picture.interlaced, input->picture.top_first);
    AVFrame *like = av_frame_alloc();
    if (!like)
        return dn_fail_memory(err);
    like->format = AV_PIX_FMT_RGB48;
    like->width = display_width(first);
    like->height = frame->height;
    struct dn_converter *converter = NULL;
    const bool failed =
        dn_converter_open(&converter, like, threads, err) || dn_convert(converter, frame, err);
    dn_converter_close(converter);
    av_frame_free(&like);
    return failed ? err->status : DN_OK;
}

enum dn_status dn_display(struct dn_rgb *out, const struct dn_input *input, const AVFrame *frame,
                          int threads, struct dn_error *err)
{
    AVFrame *copy = av_frame_alloc();
    if (!copy)
        return dn_fail_memory(err);
    const bool failed = dn_hardware_fetch(copy, frame, err) || convert(copy, input, threads, err) ||
                        turn(out, copy, display_matrix(input), err) || regrade(out, input, err);
    av_frame_free(&copy);
    return failed ? err->status : DN_OK;
}

enum dn_status dn_rgb_difference(struct dn_rgb *out, const struct dn_rgb *a, const struct dn_rgb *b,
                                 int gain, struct dn_error *err)
{
    if (new_rgb(out, a->width, a->height, err))
        return err->status;
    const int grey = 128 * 257;
#pragma omp simd
    for (size_t i = 0; i < 3 * (size_t)a->width * a->height; i++)
        out->samples[i] =
            (uint16_t)av_clip(grey + gain * (a->samples[i] - b->samples[i]), 0, WHITE);
    return DN_OK;
}

static int fill_frame(AVFrame *frame, const struct dn_rgb *rgb)
{
    frame->format = AV_PIX_FMT_RGB24;
    frame->width = rgb->width;
    frame->height = rgb->height;
    const int code = av_frame_get_buffer(frame, 0), count = 3 * rgb->width;
    for (int y = 0; y < rgb->height && code >= 0; y++) {
        const uint16_t *from = rgb->samples + (size_t)y * count;
        uint8_t *to = frame->data[0] + (size_t)y * frame->linesize[0];
#pragma omp simd
        for (int i = 0; i < count; i++)
            to[i] = (uint8_t)((from[i] + 128U) / 257);
    }
    return code;
}

static int encode_png(AVCodecContext *encoder, AVFrame *frame, AVPacket *packet,
                      const struct dn_rgb *rgb)
{
    int code = encoder && frame && packet ? fill_frame(frame, rgb) : AVERROR(ENOMEM);
    if (code < 0)
        return code;
    encoder->pix_fmt = frame->format;
    encoder->width = frame->width;
    encoder->height = frame->height;
    encoder->time_base = (AVRational){1, 1};
    encoder->thread_count = 1;
    encoder->compression_level = 0; /* noise hardly shrinks, and trying is slow */
    if ((code = avcodec_open2(encoder, NULL, NULL)) < 0 ||
        (code = avcodec_send_frame(encoder, frame)) < 0)
        return code;
    return avcodec_receive_packet(encoder, packet);
}

enum dn_status dn_rgb_to_png(const struct dn_rgb *rgb, void **data, size_t *size,
                             struct dn_error *err)
{
    AVCodecContext *encoder = avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_PNG));
    AVFrame *frame = av_frame_alloc();
    AVPacket *packet = av_packet_alloc();
    int code = encode_png(encoder, frame, packet, rgb);
    if (code >= 0 && !(*data = av_memdup(packet->data, *size = packet->size)))
        code = AVERROR(ENOMEM);
    av_packet_free(&packet);
    av_frame_free(&frame);
    avcodec_free_context(&encoder);
    return code < 0 ? dn_fail_av(err, DN_UNSUPPORTED_FORMAT, code, "cannot make a PNG") : DN_OK;
}
