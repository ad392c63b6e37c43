/* Pictures in a device's memory: as filters see them, and as codecs lay them out. */
#ifndef DN_BASE_FRAME_H
#define DN_BASE_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DN_MAX_PLANES = 3,
    DN_ROW_ALIGN_PX = 64,
};

struct dn_format {
    int width, height;
    int depth;                          /* 8 to 16 bits */
    int planes;                         /* 1 for grey; 3 for Y, U, V or for R, G, B */
    int chroma_shift_x, chroma_shift_y; /* 0 to 2 */
    bool rgb;
};

/* Samples are the source's own codes at every depth. Rows start on a multiple of DN_ROW_ALIGN_PX
 * samples; what lies between width and stride_px may be read or overwritten and means nothing.
 * There is no border: a kernel applies its own edge rule as it loads a tile. */
struct dn_plane {
    uint16_t *data;
    int width, height, stride_px;
};

struct dn_frame {
    struct dn_plane plane[DN_MAX_PLANES];
};

/* Where one channel's samples lie, which covers planar, semi-planar and packed layouts. No two
 * channels share a byte. */
struct dn_channel {
    uint8_t *data; /* the first sample */
    ptrdiff_t stride_bytes;
    int step_bytes;   /* from one sample to the next */
    int sample_bytes; /* 1 or 2 */
    int shift;        /* unused low bits, as in P010 */
    bool big_endian;
};

struct dn_image {
    struct dn_channel channel[DN_MAX_PLANES];
};

static inline int dn_plane_width(const struct dn_format *format, int plane)
{
    return plane ? -(-format->width >> format->chroma_shift_x) : format->width;
}

static inline int dn_plane_height(const struct dn_format *format, int plane)
{
    return plane ? -(-format->height >> format->chroma_shift_y) : format->height;
}

static inline int dn_format_peak(const struct dn_format *format)
{
    return (1 << format->depth) - 1;
}

#endif
