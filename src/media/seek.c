/* Narrowing an input to a part, and finding the key frame to decode it from. */
#include <math.h>

#include "media/input.h"

enum {
    MAX_SKIPPING_BYTES = 128 << 20,
    LEAST_STEP_BYTES = 32 << 10,
};

static void forget_position(struct dn_input *input)
{
    dn_input_drop_read_ahead(input, SIZE_MAX);
    memset(input->clocks, 0, input->stream_count * sizeof *input->clocks);
    input->splices = 0;
    input->splice_offset_us = 0;
    input->listener.damaged = input->listener.cut = false;
}

/* Reads on to a key frame, and says whether it comes early enough to decode the window from. */
static enum dn_status find_key_frame(struct dn_input *input, bool *found, struct dn_error *err)
{
    for (*found = false;;) {
        const AVPacket *packet;
        if (dn_input_read_ahead(input, &packet, err))
            return err->status;
        if (!packet)
            return DN_OK;
        if (packet->stream_index != input->video->index)
            continue;
        const int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
        if (time > input->window_first)
            return DN_OK;
        if (packet->flags & AV_PKT_FLAG_KEY && time != AV_NOPTS_VALUE) {
            *found = true;
            return DN_OK;
        }
        dn_input_drop_read_ahead(input, SIZE_MAX);
    }
}

/* Reads up to a time, and drops what lies before the last key frame on the way. */
static enum dn_status skip_to_last_key_frame(struct dn_input *input, int64_t until,
                                             struct dn_error *err)
{
    for (size_t held = 0, bytes = 0; bytes < MAX_SKIPPING_BYTES; held++) {
        const AVPacket *packet;
        if (av_fifo_peek(input->read_ahead, &packet, 1, held) < 0 &&
            dn_input_read_ahead(input, &packet, err))
            return err->status;
        if (!packet)
            break;
        bytes += packet->size + DN_PACKET_OVERHEAD_BYTES;
        if (packet->stream_index != input->video->index)
            continue;
        if (packet->pts > until)
            break;
        if (packet->flags & AV_PKT_FLAG_KEY && packet->pts != AV_NOPTS_VALUE) {
            dn_input_drop_read_ahead(input, held);
            held = bytes = 0;
        }
    }
    return DN_OK;
}

/* The time of the first picture from this byte on, or AV_NOPTS_VALUE. */
static int64_t time_at(struct dn_input *input, int64_t position, AVPacket *packet)
{
    int64_t time = AV_NOPTS_VALUE;
    if (av_seek_frame(input->demuxer, -1, position, AVSEEK_FLAG_BYTE) < 0)
        return time;
    for (int i = 0; i < 1000 && time == AV_NOPTS_VALUE; i++) {
        if (av_read_frame(input->demuxer, packet) < 0)
            break;
        if (packet->stream_index == input->video->index)
            time = packet->dts != AV_NOPTS_VALUE ? packet->dts : packet->pts;
        av_packet_unref(packet);
    }
    return time;
}

/* FFmpeg seeks in broadcast streams by bisection, which in joined recordings lands in any of them.
 * The clock is sampled at some 70 places, closer toward the ends, where a short one would hide. */
static bool clock_only_rises(struct dn_input *input)
{
    const int64_t size = input->opened.st_size,
                  slack = av_rescale_q(DN_SPLICE_US, AV_TIME_BASE_Q, input->video->time_base);
    AVPacket *packet = av_packet_alloc();
    bool rises = packet;
    for (int64_t at = 0, latest = INT64_MIN; rises && at < size;) {
        const int64_t time = time_at(input, at, packet);
        rises = time == AV_NOPTS_VALUE || av_sat_sub64(latest, time) <= slack;
        latest = FFMAX(latest, time);
        at += FFMAX(FFMIN3(at / 2, size / 32, (size - at) / 2), LEAST_STEP_BYTES);
    }
    av_packet_free(&packet);
    return rises;
}

static int64_t before_window(const struct dn_input *input, int64_t seconds)
{
    return input->window_first - av_rescale_q(seconds, (AVRational){1, 1}, input->video->time_base);
}

/* Only opening a file afresh is sure to reach the first packet of every stream, in most formats. */
static enum dn_status start_again(struct dn_input *input, struct dn_error *err)
{
    forget_position(input);
    if (dn_input_is(input, "mpegts") && av_seek_frame(input->demuxer, -1, 0, AVSEEK_FLAG_BYTE) >= 0)
        return DN_OK;
    const struct dn_input was = *input;
    dn_input_close(input);
    if (dn_input_open(input, &was.setup, err))
        return err->status;
    input->window_first = was.window_first;
    input->window_end = was.window_end;
    input->frames_total = was.frames_total;
    input->trimmed = true;
    return DN_OK;
}

/* Not every container knows its key frames, so this steps back until it has one. Even the first
 * step is early if sound is wanted, which may be stored ahead of its picture. */
static enum dn_status seek_window(struct dn_input *input, double start, struct dn_error *err)
{
    const int least_margin = input->setup.picture_only ? 0 : 2;
    const bool broadcast = input->demuxer->iformat->flags & AVFMT_TS_DISCONT;
    const bool seekable = !broadcast || clock_only_rises(input);
    bool found = false;
    for (int64_t margin = least_margin; seekable && !found && (double)margin < start;
         margin = FFMAX(4 * margin, 2)) {
        forget_position(input);
        if (av_seek_frame(input->demuxer, input->video->index, before_window(input, margin),
                          AVSEEK_FLAG_BACKWARD) >= 0 &&
            find_key_frame(input, &found, err))
            return err->status;
    }
    if (!found && start_again(input, err))
        return err->status;
    return broadcast ? skip_to_last_key_frame(input, before_window(input, least_margin), err)
                     : DN_OK;
}

static int64_t ticks_at(const struct dn_input *input, double seconds)
{
    const int64_t start_us = input->demuxer->start_time;
    return av_rescale_q(llrint(seconds * AV_TIME_BASE) +
                            (start_us == AV_NOPTS_VALUE ? 0 : start_us),
                        AV_TIME_BASE_Q, input->video->time_base);
}

enum dn_status dn_input_trim(struct dn_input *input, double start, double duration,
                             struct dn_error *err)
{
    input->trimmed = start > 0 || !isnan(duration);
    if (start > 0)
        input->window_first = ticks_at(input, start);
    if (!isnan(duration))
        input->window_end = FFMAX(ticks_at(input, start + duration), ticks_at(input, start) + 1);
    const double rate = av_q2d(input->picture.rate);
    if (input->frames_total >= 0)
        input->frames_total = FFMAX(input->frames_total - llrint(start * rate), 0);
    if (!isnan(duration) && (input->frames_total < 0 || duration * rate < input->frames_total))
        input->frames_total = FFMAX(llrint(duration * rate), 1);

    if (start <= 0 || !input->fd)
        return DN_OK;
    if (input->is_still || input->is_y4m) {
        forget_position(input);
        input->next_frame = input->window_first;
        if (input->is_y4m) {
            const int64_t frame = FFMIN(input->next_frame, dn_input_y4m_frames(input));
            avio_seek(input->io,
                      input->y4m_start + frame * (input->y4m_frame_bytes + DN_Y4M_MARK_BYTES),
                      SEEK_SET);
        }
        return DN_OK;
    }
    const bool timed = !(input->demuxer->iformat->flags & AVFMT_NOTIMESTAMPS);
    return (start > 2 || input->setup.picture_only) && timed ? seek_window(input, start, err)
                                                             : DN_OK;
}
