/* Frames as a player would show them: upright, with square pixels, and in BT.709's colours. */
#ifndef DN_MEDIA_DISPLAY_H
#define DN_MEDIA_DISPLAY_H

#include "media/input.h"

/* Packed R, G, B with white at 65535, and no gap between rows. Free samples with av_free. */
struct dn_rgb {
    uint16_t *samples;
    int width, height;
};

/* Whether dn_display has to fit the input's highlights into an ordinary picture. */
bool dn_display_is_hdr(const struct dn_input *input);

/* frame is one of the input's, in host memory. */
enum dn_status dn_display(struct dn_rgb *out, const struct dn_input *input, const AVFrame *frame,
                          int threads, struct dn_error *err);

/* Middle grey plus gain times a - b. */
enum dn_status dn_rgb_difference(struct dn_rgb *out, const struct dn_rgb *a, const struct dn_rgb *b,
                                 int gain, struct dn_error *err);

/* An 8-bit PNG file. Free *data with av_free. */
enum dn_status dn_rgb_to_png(const struct dn_rgb *rgb, void **data, size_t *size,
                             struct dn_error *err);

#endif
