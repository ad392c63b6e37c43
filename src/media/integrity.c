/* Holding a file against what its container declares. */
#include "media/integrity.h"

#include <inttypes.h>
#include <unistd.h>

#include <libavutil/intreadwrite.h>

static bool index_is_cut(const struct dn_input *input)
{
    for (int i = 0; i < input->stream_count; i++) {
        AVStream *stream = input->demuxer->streams[i];
        const AVIndexEntry *last =
            avformat_index_get_entry(stream, avformat_index_get_entries_count(stream) - 1);
        if (last && last->pos + last->size > input->opened.st_size)
            return true;
    }
    return false;
}

/* Reads the EBML size at *at and moves past it. -1 if it is unknown, as in a live recording. */
static int64_t ebml_size(const uint8_t *head, int *at)
{
    const int length = head[*at] ? 8 - av_log2(head[*at]) : 8;
    const uint64_t mask = (UINT64_C(1) << 7 * length) - 1;
    const uint64_t size = AV_RB64(head + *at) >> (64 - 8 * length) & mask;
    *at += length;
    return size == mask ? -1 : (int64_t)size;
}

/* Where the Matroska segment says that it ends, or -1. */
static int64_t segment_end(int fd)
{
    uint8_t head[256] = {0};
    int at = 4;
    if (pread(fd, head, sizeof head, 0) < 0)
        return -1;
    const int64_t header_bytes = ebml_size(head, &at);
    if (header_bytes < 0 || header_bytes > 200 || AV_RB32(head + at + header_bytes) != 0x18538067)
        return -1;
    at += (int)header_bytes + 4;
    const int64_t size = ebml_size(head, &at);
    return size < 0 ? -1 : at + size;
}

/* Where the last RIFF chunk says that it ends; a long AVI file has several. */
static int64_t riff_end(int fd)
{
    int64_t end = 0;
    for (uint8_t head[8]; pread(fd, head, 8, end + end % 2) == 8 && !memcmp(head, "RIFF", 4);) {
        if (AV_RL32(head + 4) == UINT32_MAX) /* written to a pipe */
            break;
        end += end % 2 + 8 + AV_RL32(head + 4);
    }
    return end;
}

/* Where an MXF header partition says that the footer begins, or 0. */
static int64_t footer_start(int fd)
{
    uint8_t head[64];
    if (pread(fd, head, sizeof head, 0) != sizeof head || AV_RB32(head) != 0x060e2b34)
        return 0;
    const int length_bytes = head[16] & 0x80 ? 1 + (head[16] & 0xf) : 1;
    return (int64_t)AV_RB64(head + 16 + length_bytes + 24);
}

/* Whether a transport stream ends with a whole packet, or with padding. */
static bool transport_is_whole(const struct dn_input *input)
{
    uint8_t tail[204] = {0};
    if (pread(input->fd, tail, sizeof tail, input->opened.st_size - (off_t)sizeof tail) < 0)
        return true;
    return tail[0] == 0x47 || tail[204 - 188] == 0x47 || !memcmp(tail + 16, tail + 17, 187);
}

bool dn_input_has_late_hole(const struct dn_input *input)
{
    /* Each packet has a sync byte, so a longer run of zeros is a hole, or padding if last. */
    static const uint8_t zeros[2 * 204];
    uint8_t tail[1 << 18];
    const off_t start = FFMAX(input->opened.st_size - (off_t)sizeof tail, 0);
    ssize_t size = dn_input_is(input, "mpegts") ? pread(input->fd, tail, sizeof tail, start) : 0;
    while (size > 0 && !tail[size - 1])
        size--;
    return size > 0 && memmem(tail, size, zeros, sizeof zeros);
}

/* Whether an Ogg file's last page is marked as the last. */
static bool ogg_is_whole(const struct dn_input *input)
{
    uint8_t tail[1 << 16];
    const ssize_t size =
        pread(input->fd, tail, sizeof tail, FFMAX(input->opened.st_size - (off_t)sizeof tail, 0));
    for (ssize_t at = size - 27; at >= 0; at--)
        if (!memcmp(tail + at, "OggS", 5))
            return tail[at + 5] & 4;
    return false;
}

/* The size in an ASF file's properties, or 0 for a broadcast. */
static int64_t asf_size(int fd)
{
    uint8_t head[8192] = {0};
    const uint8_t *properties =
        pread(fd, head, sizeof head, 0) < 0
            ? NULL
            : memmem(head, sizeof head - 104, "\xa1\xdc\xab\x8c\x47\xa9", 6);
    return properties && !(properties[88] & 1) ? (int64_t)AV_RL64(properties + 40) : 0;
}

int64_t dn_input_indexed_frames(const struct dn_input *input)
{
    if (dn_input_is(input, "mxf"))
        return input->video->duration;
    int64_t frames = 0;
    for (int i = 0; dn_input_is(input, "avi") && i < avformat_index_get_entries_count(input->video);
         i++)
        frames += avformat_index_get_entry(input->video, i)->size > 0;
    return frames;
}

bool dn_input_declares_size(const struct dn_input *input)
{
    return dn_input_is(input, "mov") || dn_input_is(input, "asf") ||
           (dn_input_is(input, "avi") && riff_end(input->fd)) ||
           (dn_input_is(input, "matroska") && segment_end(input->fd) >= 0);
}

bool dn_input_is_cut(const struct dn_input *input)
{
    const int64_t size = input->opened.st_size;
    if (dn_input_is(input, "mov"))
        return index_is_cut(input);
    if (dn_input_is(input, "matroska"))
        return segment_end(input->fd) > size;
    if (dn_input_is(input, "avi"))
        return riff_end(input->fd) > size + 1;
    if (dn_input_is(input, "mpegts"))
        return !transport_is_whole(input);
    if (dn_input_is(input, "ogg"))
        return !ogg_is_whole(input);
    if (dn_input_is(input, "asf"))
        return asf_size(input->fd) > size;
    if (dn_input_is(input, "dv"))
        return size % 120000 && size % 144000; /* a frame is a multiple of one or the other */
    return dn_input_is(input, "mxf") && footer_start(input->fd) > size;
}

bool dn_input_ended_early(const struct dn_input *input)
{
    const AVFormatContext *demuxer = input->demuxer;
    if (dn_input_declares_size(input) || dn_input_is(input, "avi") || input->is_still ||
        input->is_y4m || demuxer->duration <= 0 ||
        demuxer->duration_estimation_method != AVFMT_DURATION_FROM_STREAM)
        return false;
    int64_t end_us = 0;
    for (int i = 0; i < input->stream_count; i++)
        end_us = FFMAX(end_us, input->clocks[i].end_us);
    /* The clocks follow decoding times, which trail by the depth of reordering. */
    const int64_t slack_us =
        250000 + av_rescale_q(4, av_inv_q(input->picture.rate), AV_TIME_BASE_Q);
    return end_us < demuxer->duration - slack_us;
}

bool dn_input_ends_raggedly(struct dn_input *input)
{
    const int64_t size = input->opened.st_size;
    const bool whole_packets =
        dn_input_is(input, "mpegts") || (dn_input_is(input, "mpeg") && !(size % 2048));
    if (input->is_still || input->is_y4m || whole_packets ||
        !(input->demuxer->iformat->flags & (AVFMT_TS_DISCONT | AVFMT_NOTIMESTAMPS)))
        return false;
    struct dn_error ignored;
    const AVPacket *packet;
    int frames = 0;
    for (size_t i = 0; frames < 4 && i < 1000; i++) {
        if (av_fifo_peek(input->read_ahead, &packet, 1, i) < 0 &&
            (dn_input_read_ahead(input, &packet, &ignored) || !packet))
            return true;
        frames += packet->stream_index == input->video->index;
    }
    return false;
}

enum dn_status dn_fail_truncated(const struct dn_input *input, int64_t frames, int64_t time,
                                 struct dn_error *err)
{
    if (input->trimmed)
        return dn_fail(err, DN_INPUT_TRUNCATED, "the input is cut off at %.3f s",
                       dn_input_seconds(input, time));
    char promised[48] = "";
    const int64_t total = FFMAX(input->frames_total, input->video->nb_frames);
    if (total > frames)
        snprintf(promised, sizeof promised, " of the %" PRId64 " that it promises", total);
    return dn_fail(err, DN_INPUT_TRUNCATED,
                   "the input is cut off at %.3f s, after %" PRId64 " frames%s",
                   dn_input_seconds(input, time), frames, promised);
}

enum dn_status dn_advise_concealing(struct dn_error *err)
{
    return dn_fail(err, err->status, "%s; set on_damage to conceal to go on regardless",
                   err->message);
}

enum dn_status dn_input_check_whole(struct dn_input *input, struct dn_error *err)
{
    if (!dn_input_is_cut(input))
        return DN_OK;
    AVPacket *packet = av_packet_alloc();
    if (!packet)
        return dn_fail_memory(err);
    int64_t frames = 0, end = 0;
    bool done = false;
    while (!dn_input_read(input, packet, &done, err) && !done) {
        if (packet->stream_index != input->video->index ||
            packet->flags & (AV_PKT_FLAG_CORRUPT | AV_PKT_FLAG_DISCARD))
            continue;
        frames++;
        end = FFMAX(end, av_sat_add64(FFMAX(packet->pts, packet->dts), packet->duration));
    }
    av_packet_free(&packet);
    if (!done)
        return err->status;
    dn_fail_truncated(input, frames, end, err);
    return dn_advise_concealing(err);
}
