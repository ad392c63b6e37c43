/* FFmpeg's pixel formats as the filters see them, and frames in pinned memory. */
#ifndef DN_MEDIA_PIXELS_H
#define DN_MEDIA_PIXELS_H

#include <libavutil/pixdesc.h>

#include "backend/backend.h"
#include "base/frame.h"
#include "media/compat.h"

/* The format in which such pictures are filtered: itself, unless it has a palette or its channels
 * share bytes. AV_PIX_FMT_NONE for floating-point and Bayer formats. */
enum AVPixelFormat dn_pixels_workable(const AVFrame *frame);

struct dn_format dn_pixels_format(enum AVPixelFormat pixels, int width, int height);

/* Whether both have the same colour model and subsampling; depth and alpha may differ. */
bool dn_pixels_same_grid(enum AVPixelFormat a, enum AVPixelFormat b);

/* Whether the two hold the same samples, however they lay them out. */
bool dn_pixels_equivalent(enum AVPixelFormat a, enum AVPixelFormat b);

bool dn_pixels_have_alpha(enum AVPixelFormat pixels);
bool dn_pixels_are_rgb(enum AVPixelFormat pixels);
int dn_pixels_depth(enum AVPixelFormat pixels);

/* Whether the format itself says that its range is full, as the yuvj ones do. */
bool dn_pixels_are_jpeg(enum AVPixelFormat pixels);

/* The plane that holds alpha or padding, which no filter writes, or -1. */
int dn_pixels_carried_plane(enum AVPixelFormat pixels);

int dn_pixels_plane_rows(enum AVPixelFormat pixels, int plane, int height);

struct dn_image dn_pixels_image(enum AVPixelFormat pixels, uint8_t *const data[4],
                                const int linesize[4]);

/* Where the planes of a picture lie in one block of memory. */
struct dn_layout {
    enum AVPixelFormat pixels;
    int width, height;
    int linesize[4];
    size_t offset[4], bytes;
};

/* Rows start on multiples of align bytes; with 1 there is no gap anywhere. */
struct dn_layout dn_layout_make(enum AVPixelFormat pixels, int width, int height, int align);
void dn_layout_point(const struct dn_layout *layout, uint8_t *block, uint8_t *data[4]);

/* Blocks of the stream's pinned memory, for any thread. NULL when there is no memory. */
AVBufferPool *dn_pinned_pool(const struct dn_stream *stream, size_t bytes);

/* Gives frame a block from pool as its planes. False when there is no memory. */
bool dn_layout_attach(const struct dn_layout *layout, AVBufferPool *pool, AVFrame *frame);

#endif
