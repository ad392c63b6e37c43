/* An input's frames: those in its window, all in one format, at times that only rise. */
#ifndef DN_MEDIA_DECODER_H
#define DN_MEDIA_DECODER_H

#include "media/input.h"

struct dn_decoder;

/* Takes a packet of another stream, and may keep its data. */
typedef enum dn_status dn_packet_fn(void *context, AVPacket *packet, struct dn_error *err);

struct dn_decoder_setup {
    struct dn_input *input;
    const struct dn_stream *stream; /* frames come in its pinned memory where the codec allows */
    AVBufferRef *hardware;          /* NVDEC is tried on this device, unless NULL */
    bool audited;                   /* and is asked about damage, which takes a second session */
    int held_frames;                /* the most that the caller keeps at once */
    int threads;
    bool conceal, scale;    /* go on past damage, and past a change of format */
    dn_packet_fn *on_other; /* may be NULL */
    void *context;
};

enum dn_status dn_decoder_open(struct dn_decoder **out, const struct dn_decoder_setup *setup,
                               struct dn_error *err);
void dn_decoder_close(struct dn_decoder *decoder);

/* The frame is in the picture's working format, or is AV_PIX_FMT_CUDA. Its pts and duration are
 * set, in the video's time base. At the end, *done is set instead. */
enum dn_status dn_decoder_next(struct dn_decoder *decoder, AVFrame *frame, bool *done,
                               struct dn_error *err);

bool dn_decoder_on_hardware(const struct dn_decoder *decoder);

#endif
