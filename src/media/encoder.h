/* Frames in, packets out, at the frames' own times. */
#ifndef DN_MEDIA_ENCODER_H
#define DN_MEDIA_ENCODER_H

#include "media/decoder.h"
#include "media/recipes.h"

enum {
    DN_ENCODER_MAX_DELAY = 512 /* frames; x265's longest look-ahead is 250 */
};

struct dn_encoder {
    struct dn_target target;
    struct dn_listener listener;
    AVCodecContext *context;
    struct dn_converter *converter; /* NULL when the frames already suit the encoder */
    AVPacket *packet;

    /* The codec counts frames, since many take no other clock. This leads back to their times. */
    int64_t sent, first_time;
    struct dn_sent_frame {
        int64_t time, duration;
        AVBufferRef *captions;
    } recent[DN_ENCODER_MAX_DELAY];
};

/* hardware is the device for NVENC, and may be NULL. Close it after a failure too. */
enum dn_status dn_encoder_open(struct dn_encoder *encoder, const struct dn_target *target,
                               AVBufferRef *hardware, struct dn_error *err);
void dn_encoder_close(struct dn_encoder *encoder);

/* Takes a frame, or NULL after the last, and passes on the packets that are ready. Their times are
 * in the input video's time base, or count frames if the container has a fixed rate. */
enum dn_status dn_encoder_send(struct dn_encoder *encoder, AVFrame *frame, dn_packet_fn *on_packet,
                               void *context, struct dn_error *err);

#endif
