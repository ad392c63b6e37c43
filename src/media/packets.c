/* Reading an input's packets, on one clock that only goes forward, and seeking among them. */
#include <math.h>

#include "media/input.h"
#include "media/io.h"

enum {
    SPLICE_US = 200000, /* a clock that falls by more was restarted */
    MAX_SKIPPING_BYTES = 128 << 20,
    Y4M_MARK_BYTES = sizeof "FRAME\n" - 1,
};

static void stamp(struct dn_input *input, AVPacket *packet)
{
    packet->pts = packet->dts = input->next_frame++;
    packet->duration = 1;
    packet->flags |= AV_PKT_FLAG_KEY;
    packet->stream_index = input->video->index;
}

/* The demuxer would copy each frame into new, pageable memory. */
static int read_y4m(struct dn_input *input, AVPacket *packet)
{
    char mark[256] = "";
    size_t length = 0;
    while (length < sizeof mark && avio_read(input->io, (uint8_t *)mark + length, 1) == 1 &&
           mark[length++] != '\n')
        continue;
    if (!length)
        return AVERROR_EOF;
    if (strncmp(mark, "FRAME", 5) != 0)
        return AVERROR_INVALIDDATA;
    if (input->y4m_blocks)
        packet->buf = av_buffer_pool_get(input->y4m_blocks);
    else
        av_new_packet(packet, input->y4m_frame_bytes);
    if (!packet->buf)
        return AVERROR(ENOMEM);
    packet->data = packet->buf->data;
    const int size = avio_read(input->io, packet->data, input->y4m_frame_bytes);
    packet->size = FFMAX(size, 0);
    packet->flags = packet->size < input->y4m_frame_bytes ? AV_PKT_FLAG_CORRUPT : 0;
    stamp(input, packet);
    return 0;
}

/* Recordings that were joined end to end restart their clock. Each part is moved, in all streams
 * by the same amount, to follow the one before. */
static void follow_clock(struct dn_input *input, AVPacket *packet)
{
    const AVStream *stream = input->demuxer->streams[packet->stream_index];
    struct dn_stream_clock *clock = &input->clocks[packet->stream_index];
    const int64_t time = packet->dts != AV_NOPTS_VALUE ? packet->dts : packet->pts;
    if (time == AV_NOPTS_VALUE)
        return;
    const int64_t time_us = av_rescale_q(time, stream->time_base, AV_TIME_BASE_Q);
    const enum AVMediaType type = stream->codecpar->codec_type;
    const bool steady = type == AVMEDIA_TYPE_VIDEO || type == AVMEDIA_TYPE_AUDIO;
    if (steady && clock->started && input->demuxer->iformat->flags & AVFMT_TS_DISCONT &&
        av_sat_sub64(clock->last_us, time_us) > SPLICE_US && ++clock->splices > input->splices) {
        input->splices++;
        input->splice_us = clock->end_us;
        input->splice_offset_us = clock->end_us - time_us;
        dn_warn_once(input->setup.report, "timestamps_repaired",
                     "the input's clock restarts; the parts were put one after the other");
    }
    if (!steady || clock->splices == input->splices)
        clock->offset_us = input->splice_offset_us;
    const int64_t offset = av_rescale_q(clock->offset_us, AV_TIME_BASE_Q, stream->time_base);
    packet->pts += packet->pts != AV_NOPTS_VALUE ? offset : 0;
    packet->dts += packet->dts != AV_NOPTS_VALUE ? offset : 0;
    clock->started = true;
    clock->last_us = time_us;
    clock->end_us = av_sat_add64(av_sat_add64(time_us, clock->offset_us),
                                 av_rescale_q(packet->duration, stream->time_base, AV_TIME_BASE_Q));
}

static int demux(struct dn_input *input, AVPacket *packet)
{
    for (;;) {
        const int code = av_read_frame(input->demuxer, packet);
        if (code == AVERROR(EAGAIN) && !dn_report_stopped(input->setup.report))
            continue;
        if (code < 0 || packet->stream_index < input->stream_count)
            return code;
        const AVCodecParameters *par = input->demuxer->streams[packet->stream_index]->codecpar;
        dn_warn_once(input->setup.report, "late_stream_dropped",
                     "a %s stream begins in the middle of the input, and was left out",
                     avcodec_get_name(par->codec_id));
        av_packet_unref(packet);
    }
}

static enum dn_status read_fresh(struct dn_input *input, AVPacket *packet, bool *done,
                                 struct dn_error *err)
{
    if (input->is_still) {
        *done = input->next_frame >= input->numbers.count;
        if (!*done && dn_input_read_still(input, input->next_frame, packet, err))
            return err->status;
        if (!*done)
            stamp(input, packet);
        return DN_OK;
    }
    const int code = input->is_y4m ? read_y4m(input, packet) : demux(input, packet);
    if (dn_io_check(input->io, err))
        return err->status;
    if (code == AVERROR(ENOMEM))
        return dn_fail_memory(err);
    *done = code < 0;
    /* The demuxer still holds packets from before any damage that it met while probing. */
    if (code >= 0 && packet->pos >= input->listener.damage_at &&
        atomic_exchange(&input->listener.damaged, false))
        packet->flags |= AV_PKT_FLAG_CORRUPT;
    if (code >= 0)
        follow_clock(input, packet);
    else if (code != AVERROR_EOF && !(code == AVERROR(EIO) && avio_feof(input->io)))
        input->listener.damaged = true;
    return DN_OK;
}

enum dn_status dn_input_read(struct dn_input *input, AVPacket *packet, bool *done,
                             struct dn_error *err)
{
    AVPacket *held;
    av_packet_unref(packet);
    *done = false;
    if (av_fifo_read(input->read_ahead, &held, 1) < 0)
        return read_fresh(input, packet, done, err);
    av_packet_move_ref(packet, held);
    av_packet_free(&held);
    return DN_OK;
}

enum dn_status dn_input_read_ahead(struct dn_input *input, const AVPacket **packet,
                                   struct dn_error *err)
{
    bool done = false;
    AVPacket *fresh = av_packet_alloc();
    enum dn_status status = fresh ? read_fresh(input, fresh, &done, err) : dn_fail_memory(err);
    if (!status && !done && av_fifo_write(input->read_ahead, &fresh, 1) < 0)
        status = dn_fail_memory(err);
    if (status || done)
        av_packet_free(&fresh);
    *packet = fresh;
    return status;
}

static void drop_packets(struct dn_input *input, size_t count)
{
    for (AVPacket *held; count-- && av_fifo_read(input->read_ahead, &held, 1) >= 0;)
        av_packet_free(&held);
}

void dn_input_drop_read_ahead(struct dn_input *input)
{
    drop_packets(input, SIZE_MAX);
}

static void forget_position(struct dn_input *input)
{
    dn_input_drop_read_ahead(input);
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
        dn_input_drop_read_ahead(input);
    }
}

/* Reads up to the window, and drops what lies before the last key frame on the way. */
static enum dn_status skip_to_last_key_frame(struct dn_input *input, struct dn_error *err)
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
        if (packet->pts == AV_NOPTS_VALUE || packet->pts > input->window_first)
            break;
        if (packet->flags & AV_PKT_FLAG_KEY) {
            drop_packets(input, held);
            held = bytes = 0;
        }
    }
    return DN_OK;
}

/* Not every container knows its key frames, so this steps back until it has one. Even the first
 * step is early if sound is wanted, which may be stored ahead of its picture. */
static enum dn_status seek_window(struct dn_input *input, double start, struct dn_error *err)
{
    for (int64_t margin = input->setup.picture_only ? 0 : 2; (double)margin < start;
         margin = FFMAX(4 * margin, 2)) {
        const int64_t target =
            input->window_first - av_rescale_q(margin, (AVRational){1, 1}, input->video->time_base);
        bool found = false;
        forget_position(input);
        if (av_seek_frame(input->demuxer, input->video->index, target, AVSEEK_FLAG_BACKWARD) >= 0 &&
            find_key_frame(input, &found, err))
            return err->status;
        if (found)
            return margin && input->setup.picture_only ? skip_to_last_key_frame(input, err) : DN_OK;
    }
    const struct dn_input was = *input;
    dn_input_close(input);
    if (dn_input_open(input, &was.setup, err))
        return err->status;
    input->window_first = was.window_first;
    input->window_end = was.window_end;
    input->frames_total = was.frames_total;
    input->trimmed = true;
    return input->setup.picture_only ? skip_to_last_key_frame(input, err) : DN_OK;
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
            const int64_t step = input->y4m_frame_bytes + Y4M_MARK_BYTES;
            const int64_t whole = (input->opened.st_size - input->y4m_start) / step;
            avio_seek(input->io, input->y4m_start + FFMIN(input->next_frame, whole) * step,
                      SEEK_SET);
        }
        return DN_OK;
    }
    const bool timed = !(input->demuxer->iformat->flags & AVFMT_NOTIMESTAMPS);
    return (start > 2 || input->setup.picture_only) && timed ? seek_window(input, start, err)
                                                             : DN_OK;
}
