/* An input, probed as far as its first picture, and then read packet by packet. */
#ifndef DN_MEDIA_INPUT_H
#define DN_MEDIA_INPUT_H

#include <sys/stat.h>

#include <libavutil/fifo.h>

#include "base/path.h"
#include "filter/settings.h"
#include "media/pixels.h"
#include "media/report.h"

enum {
    DN_MAX_SIDE_PX = 16384,
    DN_MAX_PIXELS = 16384 * 8192,
    DN_MAX_STREAMS = 512,
    DN_Y4M_MARK_BYTES = sizeof "FRAME\n" - 1,
    DN_SPLICE_US = 200000,          /* a clock that falls by more was restarted */
    DN_PACKET_OVERHEAD_BYTES = 512, /* what holding one costs beyond its data */
};

struct dn_input_setup {
    const struct dn_roots *roots;
    const char *path;
    int fd;            /* read in place of path, unless 0; it stays the caller's */
    bool sequence;     /* path is a numbered pattern */
    bool still;        /* a JPEG file is one picture, whatever follows it */
    bool picture_only; /* a seek may pass over what the other streams need */
    enum dn_scan scan;
    struct dn_report *report;
};

/* What the stream to be denoised holds. */
struct dn_picture {
    AVFrame *first;            /* with the container's colour and aspect merged in */
    enum AVPixelFormat pixels; /* what it is filtered as */
    struct dn_format format;
    bool interlaced, top_first;
    AVRational rate;     /* nominal frames a second */
    bool rate_is_stated; /* by the images of a sequence */
    int profile;
    int64_t peak_bitrate; /* as the bitstream declares it, or 0 */
    int dnxhd_id;
    bool lossless, captioned;
    bool cmyk;        /* a JPEG of inks, which FFmpeg gives as RGB or YUV with an opaque alpha */
    bool plain_start; /* a key frame comes first, with no crop at its top or left */
};

/* Where one stream's clock has got to, in microseconds. */
struct dn_stream_clock {
    int64_t last_us, end_us, offset_us;
    int splices;
    bool started;
};

struct dn_input {
    struct dn_input_setup setup;
    int fd;
    struct stat opened;
    struct dn_listener listener;
    AVIOContext *io;
    AVFormatContext *demuxer;
    int stream_count; /* those found by the probe */
    AVStream *video;
    const AVCodec *decoder;
    struct dn_picture picture;

    /* The frames to be shown, in the video's time base: first <= time < end. */
    int64_t window_first, window_end;
    bool trimmed;
    int64_t frames_total; /* in the window; -1 where unknown */
    int64_t delay;        /* what the decoder adds to times, where a container stores only dts */

    AVFifo *read_ahead; /* of AVPacket pointers */
    struct dn_stream_clock *clocks;
    int splices;
    int64_t splice_offset_us, splice_us; /* the latest; the second is on the mended clock */

    /* y4m and stills are read here, not by the demuxer. */
    bool is_y4m, is_still;
    int64_t next_frame, y4m_start;
    int y4m_frame_bytes;
    AVBufferPool *y4m_blocks; /* optional; the input frees it */
    struct dn_pattern pattern;
    struct dn_numbers numbers;
};

/* Close it after a failure too. */
enum dn_status dn_input_open(struct dn_input *input, const struct dn_input_setup *setup,
                             struct dn_error *err);
void dn_input_close(struct dn_input *input);

/* Narrows the window, in seconds from the file's start, and seeks to it. duration may be NaN. */
enum dn_status dn_input_trim(struct dn_input *input, double start, double duration,
                             struct dn_error *err);

/* The next packet of any stream; at the end, *done is set and the packet is empty. A packet that is
 * cut short, or that follows a gap, has AV_PKT_FLAG_CORRUPT. */
enum dn_status dn_input_read(struct dn_input *input, AVPacket *packet, bool *done,
                             struct dn_error *err);

/* The whole file of a still, or of a sequence's frame, counted from 0. Any thread may call it. */
enum dn_status dn_input_read_still(const struct dn_input *input, int64_t frame, AVPacket *packet,
                                   struct dn_error *err);

bool dn_input_is(const struct dn_input *input, const char *demuxer);

/* A time of the video's, as seconds from the file's start. */
double dn_input_seconds(const struct dn_input *input, int64_t time);

/* A beat is a nominal frame, counted from the picture's first. Each lasts from half a frame before
 * its time. Both take or give seconds from the file's start. */
int64_t dn_input_beat(const struct dn_input *input, double seconds);
double dn_input_beat_start(const struct dn_input *input, int64_t beat);

/* DN_INPUT_CHANGED if the file has been written to since it was opened. */
enum dn_status dn_input_check_unchanged(const struct dn_input *input, struct dn_error *err);

/* For probe.c, packets.c and seek.c, the other parts of this module. */
enum dn_status dn_input_probe(struct dn_input *input, struct dn_error *err);
enum dn_status dn_input_check_size(int width, int height, struct dn_error *err);

/* Reads a packet into read_ahead and lends it, or NULL at the end. */
enum dn_status dn_input_read_ahead(struct dn_input *input, const AVPacket **packet,
                                   struct dn_error *err);

/* The whole frames in a y4m file. */
static inline int64_t dn_input_y4m_frames(const struct dn_input *input)
{
    return (input->opened.st_size - input->y4m_start) /
           (input->y4m_frame_bytes + DN_Y4M_MARK_BYTES);
}

/* Drops up to count of the oldest. */
void dn_input_drop_read_ahead(struct dn_input *input, size_t count);

/* A context for the video's packets, ready to be adjusted and opened. NULL without memory. */
AVCodecContext *dn_input_new_decoder(const struct dn_input *input, const AVCodec *codec);

#endif
