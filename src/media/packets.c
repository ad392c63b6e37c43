/* Reading an input's packets, on one clock that only goes forward. */
#include "media/input.h"
#include "media/io.h"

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
        av_sat_sub64(clock->last_us, time_us) > DN_SPLICE_US && ++clock->splices > input->splices) {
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

void dn_input_drop_read_ahead(struct dn_input *input, size_t count)
{
    for (AVPacket *held; count-- && av_fifo_read(input->read_ahead, &held, 1) >= 0;)
        av_packet_free(&held);
}
