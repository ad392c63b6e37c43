/* The edge of the filters: from a codec's layout to planes, and back. */
#ifndef DN_KERNEL_CONVERT_H
#define DN_KERNEL_CONVERT_H

#include "kernel/common.h"

struct dn_unpack_args {
    struct dn_image image;
    struct dn_frame frame;
    int planes, peak;
};

struct dn_pack_args {
    struct dn_frame filtered, source;
    float keep[DN_MAX_PLANES]; /* the source's share; at 0 or 1 the other frame is not read */
    struct dn_image image;
    int planes;
};

/* Between RGB at its own depth and a 16-bit opponent space: the mean, R - B, and R - 2G + B. */
struct dn_opponent_args {
    struct dn_frame from, to;
    int peak; /* of the RGB side */
    bool to_rgb;
};

DN_INLINE void dn_opponent_pixel(const struct dn_opponent_args *args, bool to_rgb, float a, float b,
                                 float c, uint16_t *out0, uint16_t *out1, uint16_t *out2)
{
    const float middle = 32767.5f;
    if (to_rgb) {
        const float scale = (float)args->peak / 65535.0f;
        const float red_blue = b - middle, green = (c - middle) * (2.0f / 3.0f);
        *out0 = dn_round_code((a + red_blue + green) * scale, args->peak);
        *out1 = dn_round_code((a - 2.0f * green) * scale, args->peak);
        *out2 = dn_round_code((a - red_blue + green) * scale, args->peak);
    } else {
        const float scale = 65535.0f / (float)args->peak;
        *out0 = dn_round_code((a + b + c) * (scale / 3.0f), 65535);
        *out1 = dn_round_code((a - c) * (scale / 2.0f) + middle, 65535);
        *out2 = dn_round_code((a - 2.0f * b + c) * (scale / 4.0f) + middle, 65535);
    }
}

/* Codes past the depth's peak are limited to it, since kernels size their sums by the peak. */
DN_INLINE uint16_t dn_channel_read(const struct dn_channel *channel, const uint8_t *at, int peak)
{
    const int word = channel->sample_bytes == 1 ? at[0]
                     : channel->big_endian      ? at[0] << 8 | at[1]
                                                : at[1] << 8 | at[0];
    return (uint16_t)dn_min(word >> channel->shift, peak);
}

DN_INLINE void dn_channel_write(const struct dn_channel *channel, uint8_t *at, int code)
{
    const int word = code << channel->shift;
    if (channel->sample_bytes == 1) {
        at[0] = (uint8_t)word;
        return;
    }
    at[0] = (uint8_t)(channel->big_endian ? word >> 8 : word);
    at[1] = (uint8_t)(channel->big_endian ? word : word >> 8);
}

DN_INLINE uint16_t dn_keep_grain(int filtered, int source, float keep)
{
    return (uint16_t)(int)((float)filtered + keep * (float)(source - filtered) + 0.5f);
}

#endif
