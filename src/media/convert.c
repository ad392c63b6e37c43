/* Exact repacking where the grid stays the same, and swscale where it does not. */
#include "media/convert.h"

#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libswscale/swscale.h>

#include "base/pool.h"
#include "media/report.h"

enum {
    BANDS = 32,
    RUN_PX = 1024,
};

struct dn_converter {
    struct dn_layout layout;
    AVBufferPool *blocks;
    enum AVColorRange range;
    enum AVColorSpace matrix;
    AVFrame *result;
    struct dn_pool *pool;
    int threads;
    struct SwsContext *scaler;
    char scaler_options[256]; /* what it was made with */
};

struct repacking {
    const AVFrame *from;
    AVFrame *to;
};

enum dn_status dn_converter_open(struct dn_converter **out, const AVFrame *like, int threads,
                                 struct dn_error *err)
{
    struct dn_converter *converter = *out = av_mallocz(sizeof *converter);
    if (!converter)
        return dn_fail_memory(err);
    converter->layout = dn_layout_make(like->format, like->width, FFALIGN(like->height, 32), 64);
    converter->layout.height = like->height;
    converter->threads = FFMIN(threads, 8);
    converter->range = like->color_range;
    converter->matrix = like->colorspace;
    converter->blocks = av_buffer_pool_init(converter->layout.bytes + 64, av_buffer_allocz);
    converter->result = av_frame_alloc();
    if (!converter->blocks || !converter->result)
        return dn_fail_memory(err);
    return dn_pool_open(&converter->pool, FFMIN(threads, 4), err);
}

void dn_converter_close(struct dn_converter *converter)
{
    if (!converter)
        return;
    sws_freeContext(converter->scaler);
    dn_pool_close(converter->pool);
    av_frame_free(&converter->result);
    av_buffer_pool_uninit(&converter->blocks);
    av_free(converter);
}

static bool is_full_range(const AVFrame *frame)
{
    return frame->color_range == AVCOL_RANGE_JPEG || dn_pixels_are_rgb(frame->format) ||
           dn_pixels_are_jpeg(frame->format);
}

/* The row as an array of words, or NULL if the channel is not laid out so. */
static uint16_t *plain_row(const AVFrame *frame, int c, int y)
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(frame->format);
    const AVComponentDescriptor *comp = &desc->comp[c];
    if (comp->depth <= 8 || comp->step != 2 || comp->shift || desc->flags & AV_PIX_FMT_FLAG_BE)
        return NULL;
    return (uint16_t *)(frame->data[comp->plane] + (ptrdiff_t)y * frame->linesize[comp->plane]);
}

static void rescale(uint16_t *to, const uint16_t *from, int count, float gain, int peak)
{
#pragma omp simd
    for (int x = 0; x < count; x++) {
        const int code = (int)((float)from[x] * gain + 0.5f);
        to[x] = (uint16_t)(code < peak ? code : peak);
    }
}

static void repack_row(const struct repacking *job, int c, int y, int width)
{
    const AVPixFmtDescriptor *in = av_pix_fmt_desc_get(job->from->format),
                             *out = av_pix_fmt_desc_get(job->to->format);
    const bool alpha = dn_pixels_have_alpha(job->to->format) && c == out->nb_components - 1;
    const bool opaque = alpha && !dn_pixels_have_alpha(job->from->format);
    const int peak = (1 << out->comp[c].depth) - 1,
              in_peak = opaque ? 1 : (1 << in->comp[c].depth) - 1;
    /* White stays white where the range is full; video levels and chroma's centre are shifted. */
    const bool stretch = alpha || dn_pixels_are_rgb(job->to->format) ||
                         (c == 0 && (is_full_range(job->from) || in_peak == 1));
    const float gain = (float)(peak + !stretch) / (float)(in_peak + !stretch);
    const uint16_t *from = opaque ? NULL : plain_row(job->from, c, y);
    uint16_t *to = plain_row(job->to, c, y), run[RUN_PX] = {0};
    for (int x = 0; x < width; x += RUN_PX) {
        const int count = FFMIN(RUN_PX, width - x);
        for (int i = 0; opaque && i < count; i++)
            run[i] = 1;
        if (!from && !opaque)
            av_read_image_line(run, (const uint8_t **)job->from->data, job->from->linesize, in, x,
                               y, c, count, 0);
        for (int i = 0; job->from->format == AV_PIX_FMT_MONOWHITE && i < count; i++)
            run[i] ^= 1;
        rescale(to ? to + x : run, from ? from + x : run, count, gain, peak);
        for (int i = 0; job->to->format == AV_PIX_FMT_MONOWHITE && i < count; i++)
            run[i] ^= 1;
        if (!to)
            av_write_image_line(run, job->to->data, job->to->linesize, out, x, y, c, count);
    }
}

static void repack_band(const void *context, int band, int thread)
{
    (void)thread;
    const struct repacking *job = context;
    const AVFrame *to = job->to;
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(to->format);
    unsigned cleared_planes = 0;
    for (int c = 0; c < desc->nb_components; c++) {
        const int plane = desc->comp[c].plane,
                  rows = dn_pixels_plane_rows(to->format, plane, to->height);
        const int first = rows * band / BANDS, end = rows * (band + 1) / BANDS;
        const bool chroma = desc->nb_components > 2 && (c == 1 || c == 2);
        /* av_write_image_line only sets bits. */
        if (!plain_row(to, c, 0) && !(cleared_planes >> plane & 1))
            memset(to->data[plane] + (ptrdiff_t)first * to->linesize[plane], 0,
                   (size_t)(end - first) * to->linesize[plane]);
        cleared_planes |= 1U << plane;
        for (int y = first; y < end; y++)
            repack_row(job, c, y, AV_CEIL_RSHIFT(to->width, chroma ? desc->log2_chroma_w : 0));
    }
}

/* swscale would go by way of YUV. */
static void look_up_grey(const AVFrame *from, AVFrame *to)
{
    for (int y = 0; y < to->height; y++)
        for (int x = 0; x < to->width; x++)
            to->data[0][y * to->linesize[0] + x] =
                (uint8_t)((const uint32_t *)
                              from->data[1])[from->data[0][y * from->linesize[0] + x]];
}

static const int *coefficients(const AVFrame *frame)
{
    const bool unknown = frame->colorspace == AVCOL_SPC_UNSPECIFIED || !frame->colorspace;
    const int usual = frame->height > 576 ? SWS_CS_ITU709 : SWS_CS_ITU601;
    return sws_getCoefficients(unknown ? usual : (int)frame->colorspace);
}

/* Keeps the scaler while it suits the pictures. */
static int open_scaler(struct dn_converter *converter, const AVFrame *from, const AVFrame *to)
{
    char options[sizeof converter->scaler_options];
    snprintf(options, sizeof options,
             "srcw=%d:srch=%d:src_format=%d:dstw=%d:dsth=%d:dst_format=%d:threads=%d:"
             "sws_flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp",
             from->width, from->height, from->format, to->width, to->height, to->format,
             converter->threads);
    if (!strcmp(options, converter->scaler_options))
        return 0;
    sws_freeContext(converter->scaler);
    converter->scaler = sws_alloc_context();
    int code = converter->scaler ? av_set_options_string(converter->scaler, options, "=", ":")
                                 : AVERROR(ENOMEM);
    code = code < 0 ? code : sws_init_context(converter->scaler, NULL, NULL);
    av_strlcpy(converter->scaler_options, code < 0 ? "" : options, sizeof options);
    return code;
}

static int scale_picture(struct dn_converter *converter, const AVFrame *from, AVFrame *to,
                         const int *matrix)
{
    const int code = open_scaler(converter, from, to);
    if (code < 0)
        return code;
    sws_setColorspaceDetails(converter->scaler, matrix, is_full_range(from), matrix,
                             is_full_range(to), 0, 1 << 16, 1 << 16);
    return sws_scale_frame(converter->scaler, to, from);
}

/* Borrows the frame's buffers. */
static AVFrame field_of(const AVFrame *frame, int field)
{
    AVFrame view = *frame;
    view.height /= 2;
    for (int p = 0; p < av_pix_fmt_count_planes(frame->format); p++) {
        view.data[p] += (ptrdiff_t)field * frame->linesize[p];
        view.linesize[p] *= 2;
    }
    return view;
}

/* Each field of an interlaced frame is scaled as a picture of its own. */
static int scale(struct dn_converter *converter, const AVFrame *from, AVFrame *to)
{
    const bool rgb_out = dn_pixels_are_rgb(to->format), rgb_in = dn_pixels_are_rgb(from->format);
    const int *matrix = coefficients(rgb_in && !rgb_out ? to : from);
    if (!dn_frame_interlaced(from) || from->height % 4 || to->height % 4)
        return scale_picture(converter, from, to, matrix);
    int code = 0;
    for (int field = 0; field < 2 && code >= 0; field++) {
        AVFrame in = field_of(from, field), out = field_of(to, field);
        in.extended_data = in.data;
        out.extended_data = out.data;
        code = scale_picture(converter, &in, &out, matrix);
    }
    return code;
}

enum dn_status dn_convert(struct dn_converter *converter, AVFrame *frame, struct dn_error *err)
{
    AVFrame *result = converter->result;
    av_frame_unref(result);
    if (av_frame_copy_props(result, frame) < 0 ||
        !dn_layout_attach(&converter->layout, converter->blocks, result))
        return dn_fail_memory(err);
    result->format = converter->layout.pixels;
    result->width = converter->layout.width;
    result->height = converter->layout.height;
    result->color_range = converter->range;
    result->colorspace = converter->matrix;
    int code = 0;
    const bool same_size = frame->width == result->width && frame->height == result->height;
    if (same_size && frame->format == AV_PIX_FMT_PAL8 && result->format == AV_PIX_FMT_GRAY8)
        look_up_grey(frame, result);
    else if (same_size && dn_pixels_same_grid(frame->format, result->format) &&
             is_full_range(frame) == is_full_range(result))
        dn_pool_run(converter->pool, BANDS, repack_band, &(struct repacking){frame, result});
    else
        code = scale(converter, frame, result);
    if (code < 0)
        return dn_fail_av(err, DN_UNSUPPORTED_FORMAT, code, "cannot convert %s to %s",
                          av_get_pix_fmt_name(frame->format), av_get_pix_fmt_name(result->format));
    av_frame_unref(frame);
    av_frame_move_ref(frame, result);
    return DN_OK;
}
