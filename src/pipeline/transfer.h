/* Frames on their way to a device and back. On a GPU each direction has a stream of its own, so
 * that copies overlap the kernels. On the CPU the filters use the frames where they lie. */
#ifndef DN_PIPELINE_TRANSFER_H
#define DN_PIPELINE_TRANSFER_H

#include "media/pixels.h"
#include "media/queue.h"

enum {
    DN_UPLOAD_SLOTS = 3,
    /* One being filled, a queue's worth, and one that the taker is waiting for. */
    DN_DOWNLOAD_SLOTS = DN_QUEUE_FRAMES + 2,
};

struct dn_slot {
    uint8_t *memory; /* on the device */
    AVFrame *held;   /* what a copy or a kernel may still be reading */
    struct dn_event *filled, *emptied;
};

struct dn_transfer {
    struct dn_stream *stream; /* the filter's */
    struct dn_stream copier;
    struct dn_layout layout; /* of the slots, and of frames that come back */
    AVBufferPool *blocks;
    AVBufferRef *device_frames;
    struct dn_slot slots[DN_DOWNLOAD_SLOTS];
    int slot_count;
    int64_t begun, awaited;
};

/* Both take a zeroed transfer, which is to be closed after a failure too. */
enum dn_status dn_upload_open(struct dn_transfer *up, struct dn_stream *stream,
                              const struct dn_layout *layout, struct dn_error *err);

/* Frames come back with this layout or, given device_frames, stay on the device. */
enum dn_status dn_download_open(struct dn_transfer *down, struct dn_stream *stream,
                                const struct dn_layout *layout, AVBufferRef *device_frames,
                                struct dn_error *err);
void dn_transfer_close(struct dn_transfer *transfer);

/* Takes the frame, and says where the filter's stream will find it. Call dn_upload_end once the
 * work that reads it is enqueued. */
enum dn_status dn_upload_begin(struct dn_transfer *up, AVFrame *frame, struct dn_image *image,
                               struct dn_error *err);
void dn_upload_end(struct dn_transfer *up);

/* Gives out its planes, and says where the filter is to write. Alpha comes from source. Call
 * dn_download_end once the writing is enqueued. */
enum dn_status dn_download_begin(struct dn_transfer *down, const AVFrame *source, AVFrame *out,
                                 struct dn_image *image, struct dn_error *err);
enum dn_status dn_download_end(struct dn_transfer *down, const AVFrame *out, struct dn_error *err);

/* Sleeps until the oldest frame not yet awaited is complete. Another thread may call it. */
enum dn_status dn_download_await(struct dn_transfer *down, struct dn_error *err);

#endif
