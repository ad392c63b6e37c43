/* Reading FFmpeg's pixel format descriptors. */
#include "media/pixels.h"

#include <libavutil/imgutils.h>

static int colour_channels(const AVPixFmtDescriptor *desc)
{
    return desc->nb_components >= 3 ? 3 : 1;
}

static int sample_bytes(const AVComponentDescriptor *comp)
{
    return comp->depth > 8 ? 2 : 1;
}

/* Whether each channel has whole bytes to itself, as struct dn_channel needs. */
static bool is_direct(const AVPixFmtDescriptor *desc)
{
    if (desc->flags & (AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM) ||
        desc == av_pix_fmt_desc_get(AV_PIX_FMT_UYYVYY411))
        return false;
    for (int c = 0; c < desc->nb_components; c++) {
        const AVComponentDescriptor *comp = &desc->comp[c];
        if (comp->depth < 8 || comp->depth != desc->comp[0].depth ||
            comp->shift != desc->comp[0].shift || comp->offset % sample_bytes(comp))
            return false;
    }
    return true;
}

static enum AVPixelFormat palette_pixels(const uint32_t *palette)
{
    bool grey = true;
    for (int i = 0; i < AVPALETTE_COUNT; i++) {
        if (palette[i] && palette[i] >> 24 != 0xff)
            return AV_PIX_FMT_RGBA;
        grey &= (palette[i] & 0xffffff) == (palette[i] & 0xff) * 0x010101;
    }
    return grey ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
}

enum AVPixelFormat dn_pixels_workable(const AVFrame *frame)
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(frame->format);
    if (!desc || desc->flags & (AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER) ||
        desc->comp[0].depth > 16)
        return AV_PIX_FMT_NONE;
    if (is_direct(desc))
        return frame->format;
    if (desc->flags & AV_PIX_FMT_FLAG_PAL)
        return palette_pixels((const uint32_t *)frame->data[1]);
    if (desc->nb_components == 1)
        return AV_PIX_FMT_GRAY8;
    if (desc->flags & AV_PIX_FMT_FLAG_RGB)
        return desc->comp[0].depth > 8 ? AV_PIX_FMT_GBRP10 : AV_PIX_FMT_GBRP;
    return desc->log2_chroma_w ? AV_PIX_FMT_YUV411P : AV_PIX_FMT_YUV444P10;
}

bool dn_pixels_have_alpha(enum AVPixelFormat pixels)
{
    return av_pix_fmt_desc_get(pixels)->nb_components % 2 == 0;
}

bool dn_pixels_are_rgb(enum AVPixelFormat pixels)
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(pixels);
    return desc->flags & AV_PIX_FMT_FLAG_RGB || !strncmp(desc->name, "xyz", 3);
}

int dn_pixels_depth(enum AVPixelFormat pixels)
{
    return av_pix_fmt_desc_get(pixels)->comp[0].depth;
}

bool dn_pixels_are_jpeg(enum AVPixelFormat pixels)
{
    return !strncmp(av_get_pix_fmt_name(pixels), "yuvj", 4);
}

struct dn_format dn_pixels_format(enum AVPixelFormat pixels, int width, int height)
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(pixels);
    return (struct dn_format){width,
                              height,
                              desc->comp[0].depth,
                              colour_channels(desc),
                              desc->log2_chroma_w,
                              desc->log2_chroma_h,
                              dn_pixels_are_rgb(pixels)};
}

bool dn_pixels_same_grid(enum AVPixelFormat a, enum AVPixelFormat b)
{
    const AVPixFmtDescriptor *x = av_pix_fmt_desc_get(a), *y = av_pix_fmt_desc_get(b);
    const uint64_t apart = AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER |
                           AV_PIX_FMT_FLAG_HWACCEL;
    return !((x->flags | y->flags) & apart) && !((x->flags ^ y->flags) & AV_PIX_FMT_FLAG_RGB) &&
           dn_pixels_are_rgb(a) == dn_pixels_are_rgb(b) &&
           colour_channels(x) == colour_channels(y) && x->log2_chroma_w == y->log2_chroma_w &&
           x->log2_chroma_h == y->log2_chroma_h;
}

bool dn_pixels_equivalent(enum AVPixelFormat a, enum AVPixelFormat b)
{
    return a == b || (dn_pixels_same_grid(a, b) && dn_pixels_depth(a) == dn_pixels_depth(b) &&
                      dn_pixels_have_alpha(a) == dn_pixels_have_alpha(b));
}

int dn_pixels_carried_plane(enum AVPixelFormat pixels)
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(pixels);
    if (dn_pixels_have_alpha(pixels))
        return desc->comp[desc->nb_components - 1].plane;
    const bool padded =
        !desc->log2_chroma_w && desc->comp[0].step == 4 * sample_bytes(&desc->comp[0]);
    return padded ? 0 : -1;
}

int dn_pixels_plane_rows(enum AVPixelFormat pixels, int plane, int height)
{
    const bool chroma = plane == 1 || plane == 2;
    return AV_CEIL_RSHIFT(height, chroma ? av_pix_fmt_desc_get(pixels)->log2_chroma_h : 0);
}

struct dn_image dn_pixels_image(enum AVPixelFormat pixels, uint8_t *const data[4],
                                const int linesize[4])
{
    const AVPixFmtDescriptor *desc = av_pix_fmt_desc_get(pixels);
    struct dn_image image = {0};
    for (int c = 0; c < colour_channels(desc); c++) {
        const AVComponentDescriptor *comp = &desc->comp[c];
        image.channel[c] = (struct dn_channel){
            .data = data[comp->plane] + comp->offset,
            .stride_bytes = linesize[comp->plane],
            .step_bytes = comp->step,
            .sample_bytes = sample_bytes(comp),
            .shift = comp->shift,
            .big_endian = desc->flags & AV_PIX_FMT_FLAG_BE,
        };
    }
    return image;
}

struct dn_layout dn_layout_make(enum AVPixelFormat pixels, int width, int height, int align)
{
    struct dn_layout layout = {.pixels = pixels, .width = width, .height = height};
    /* Codecs count on chroma rows that are exactly half as long as luma's. */
    const int align_px = align > 1 ? align << av_pix_fmt_desc_get(pixels)->log2_chroma_w : 1;
    av_image_fill_linesizes(layout.linesize, pixels, FFALIGN(width, align_px));
    for (int p = 0; p < 4; p++) {
        layout.offset[p] = layout.bytes;
        layout.bytes += (size_t)layout.linesize[p] * dn_pixels_plane_rows(pixels, p, height);
    }
    return layout;
}

void dn_layout_point(const struct dn_layout *layout, uint8_t *block, uint8_t *data[4])
{
    for (int p = 0; p < 4; p++)
        data[p] = layout->linesize[p] ? block + layout->offset[p] : NULL;
}

/* The pool has a copy of the stream, and each call another, so that no thread meets another's
 * error. */
static void free_block(void *opaque, uint8_t *block)
{
    struct dn_stream stream = *(struct dn_stream *)opaque;
    stream.device.backend->free_pinned(&stream, block);
}

static AVBufferRef *new_block(void *opaque, size_t bytes)
{
    struct dn_stream stream = *(struct dn_stream *)opaque;
    uint8_t *block = stream.device.backend->alloc_pinned(&stream, bytes);
    if (!block)
        return NULL;
    /* Encoders read past the picture's edge, and a block may come from another job. */
    memset(block, 0, bytes);
    AVBufferRef *buffer = av_buffer_create(block, bytes, free_block, opaque, 0);
    if (!buffer)
        free_block(opaque, block);
    return buffer;
}

AVBufferPool *dn_pinned_pool(const struct dn_stream *stream, size_t bytes)
{
    const size_t overread_bytes = 4096;
    struct dn_stream *copy = av_malloc(sizeof *copy);
    AVBufferPool *pool =
        copy ? av_buffer_pool_init2(bytes + overread_bytes, copy, new_block, av_free) : NULL;
    if (pool)
        *copy = (struct dn_stream){.device = stream->device, .handle = stream->handle};
    else
        av_free(copy);
    return pool;
}

bool dn_layout_attach(const struct dn_layout *layout, AVBufferPool *pool, AVFrame *frame)
{
    frame->buf[0] = av_buffer_pool_get(pool);
    if (!frame->buf[0])
        return false;
    dn_layout_point(layout, frame->buf[0]->data, frame->data);
    memcpy(frame->linesize, layout->linesize, sizeof layout->linesize);
    frame->extended_data = frame->data;
    return true;
}
