/* Interleaving and writing packets. Copied ones are read long before the picture beside them has
 * been denoised, so they wait here, within a limit. */
#include "media/writer.h"

#include <unistd.h>

#include "media/io.h"
#include "media/mux.h"
#include "media/still.h"
#include "media/tags.h"
#include "media/y4m.h"

enum {
    MAX_WAITING_BYTES = 64 << 20,
    PRE_ROLL_US = 100000, /* of sound before a cut, for a decoder to settle on */
};

struct lane {
    AVFifo *waiting; /* of AVPacket pointers */
    int64_t last_dts;
    bool playing; /* a packet that is shown has gone by */
};

struct dn_writer {
    const struct dn_plan *plan;
    const struct dn_input *input;
    struct dn_paths paths;
    int fd;
    AVIOContext *io;
    AVFormatContext *muxer;
    struct dn_y4m_writer *y4m;

    pthread_mutex_t lock;
    bool started;
    int64_t skipped_us; /* the input's time at the output's zero */
    int64_t first_us;   /* and at the first frame */
    int64_t picture_us; /* the decoding time that the picture has reached */
    int64_t waiting_bytes, size;
    struct lane lanes[DN_MAX_STREAMS];
    struct dn_written written[DN_MAX_STREAMS];
};

enum dn_status dn_writer_open(struct dn_writer **out, const struct dn_plan *plan,
                              const struct dn_paths *paths, int fd, struct dn_error *err)
{
    struct dn_writer *writer = *out = av_mallocz(sizeof *writer);
    if (!writer)
        return dn_fail_memory(err);
    writer->plan = plan;
    writer->input = plan->setup.input;
    writer->paths = *paths;
    writer->fd = fd;
    pthread_mutex_init(&writer->lock, NULL);
    writer->io = dn_io_open(fd, true, writer->input->setup.report);
    for (int i = 0; i < writer->input->stream_count; i++) {
        struct lane *lane = &writer->lanes[i];
        lane->last_dts = AV_NOPTS_VALUE;
        lane->waiting = av_fifo_alloc2(16, sizeof(AVPacket *), AV_FIFO_FLAG_AUTO_GROW);
        if (!lane->waiting)
            return dn_fail_memory(err);
        av_fifo_auto_grow_limit(lane->waiting, INT_MAX);
    }
    if (!writer->io)
        return dn_fail_memory(err);
    if (dn_container_is_y4m(plan->container) &&
        !(writer->y4m = dn_y4m_open(writer->io, fd, plan->setup.threads)))
        return dn_fail_memory(err);
    return DN_OK;
}

void dn_writer_close(struct dn_writer *writer)
{
    if (!writer)
        return;
    for (struct lane *lane = writer->lanes; lane < writer->lanes + DN_MAX_STREAMS; lane++) {
        for (AVPacket *packet; lane->waiting && av_fifo_read(lane->waiting, &packet, 1) >= 0;)
            av_packet_free(&packet);
        av_fifo_freep2(&lane->waiting);
    }
    dn_y4m_close(&writer->y4m);
    avformat_free_context(writer->muxer);
    dn_io_close(&writer->io);
    av_free(writer);
}

static enum dn_status check(const struct dn_writer *writer, int code, struct dn_error *err)
{
    if (dn_io_check(writer->io, err))
        return err->status;
    if (code >= 0)
        return DN_OK;
    return dn_fail_av(err, DN_STREAM_NOT_STORABLE, code, "the streams do not fit into %s",
                      DN_CONTAINER_NAME(writer->plan->container));
}

static int64_t video_us(const struct dn_writer *writer, int64_t time)
{
    return av_rescale_q(time, writer->input->video->time_base, AV_TIME_BASE_Q);
}

/* A part starts at zero with its first frame, and so does whatever cannot start later. A broadcast
 * clock means nothing in another kind of file. */
static int64_t choose_zero(const struct dn_writer *writer)
{
    const struct dn_input *input = writer->input;
    const struct dn_container *container = writer->plan->container;
    const int64_t start_us = input->demuxer->start_time;
    if (input->window_first > INT64_MIN || container->traits & DN_FIXED_RATE)
        return writer->first_us;
    const bool foreign_clock = input->demuxer->iformat->flags & AVFMT_TS_DISCONT &&
                               (!dn_container_matches(container, input) || input->trimmed);
    return (foreign_clock || container->traits & DN_NO_REORDERING) && start_us != AV_NOPTS_VALUE
               ? start_us
               : 0;
}

static enum dn_status start(struct dn_writer *writer, int64_t first_time, struct dn_error *err)
{
    int places[DN_MAX_STREAMS];
    writer->started = true;
    writer->first_us = writer->picture_us = video_us(writer, first_time);
    writer->skipped_us = choose_zero(writer);
    const int code =
        dn_mux_start(writer->plan, writer->io, writer->skipped_us, &writer->muxer, places);
    for (int i = 0; i < writer->input->stream_count && code >= 0; i++)
        writer->written[i].place = places[i];
    return check(writer, code, err);
}

/* packet is in the time base given, on the output's clock. */
static enum dn_status put(struct dn_writer *writer, int index, AVPacket *packet, AVRational base,
                          struct dn_error *err)
{
    struct dn_written *written = &writer->written[index];
    struct lane *lane = &writer->lanes[index];
    const AVStream *stream = writer->muxer->streams[written->place];
    av_packet_rescale_ts(packet, base, stream->time_base);
    const bool strict = !(writer->muxer->oformat->flags & AVFMT_TS_NONSTRICT) ||
                        index == writer->input->video->index;
    if (lane->last_dts != AV_NOPTS_VALUE && packet->dts < lane->last_dts + strict) {
        packet->dts = lane->last_dts + strict;
        if (packet->pts != AV_NOPTS_VALUE && packet->pts < packet->dts) {
            packet->pts = packet->dts;
            if (index == writer->input->video->index)
                dn_warn_once(writer->input->setup.report, "timing_changed",
                             "some frames lie closer together than %s can tell apart",
                             DN_CONTAINER_NAME(writer->plan->container));
        }
    }
    lane->last_dts = packet->dts;
    packet->stream_index = written->place;
    packet->pos = -1;
    written->packets++;
    written->bytes += packet->size;
    dn_av_forget();
    return check(writer, av_interleaved_write_frame(writer->muxer, packet), err);
}

static void rebase(const struct dn_writer *writer, AVPacket *packet, const AVStream *stream)
{
    int64_t skipped = av_rescale_q(writer->skipped_us, AV_TIME_BASE_Q, stream->time_base);
    if (writer->plan->container->traits & DN_MATROSKA)
        skipped -= av_rescale_q(dn_matroska_delay(stream->codecpar), (AVRational){1, 48000},
                                stream->time_base);
    packet->dts = av_sat_sub64(packet->dts, skipped);
    if (packet->pts != AV_NOPTS_VALUE)
        packet->pts = av_sat_sub64(packet->pts, skipped);
}

/* False past the part's end, which has moved as its start did to reach a frame. Sound is cut short
 * there: PCM by its samples, and the rest by a duration that QuickTime honours. */
static bool ends_in_part(const struct dn_writer *writer, const AVStream *stream, AVPacket *packet)
{
    const struct dn_input *input = writer->input;
    const AVCodecParameters *par = stream->codecpar;
    const int64_t moved_us = input->window_first > INT64_MIN
                                 ? writer->first_us - video_us(writer, input->window_first)
                                 : 0;
    const int64_t left = av_sat_sub64(av_rescale_q(video_us(writer, input->window_end) + moved_us,
                                                   AV_TIME_BASE_Q, stream->time_base),
                                      packet->dts);
    if (left <= 0 || left >= packet->duration || par->codec_type != AVMEDIA_TYPE_AUDIO)
        return left > 0;
    const int sample_bytes =
        av_get_exact_bits_per_sample(par->codec_id) / 8 * par->ch_layout.nb_channels;
    if (sample_bytes && av_packet_make_writable(packet) >= 0)
        av_shrink_packet(packet,
                         (int)av_rescale(packet->size / sample_bytes, left, packet->duration) *
                             sample_bytes);
    packet->duration = left;
    return packet->size;
}

/* Whether a copied packet belongs in the output. Only QuickTime can hide what lies before zero. */
static bool belongs(struct dn_writer *writer, const AVStream *stream, AVPacket *packet)
{
    const struct dn_input *input = writer->input;
    struct lane *lane = &writer->lanes[stream->index];
    const unsigned traits = writer->plan->container->traits;
    const enum AVMediaType type = stream->codecpar->codec_type;
    const int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    const int64_t begin_us = av_rescale_q(time, stream->time_base, AV_TIME_BASE_Q),
                  end_us = av_rescale_q(av_sat_add64(time, packet->duration), stream->time_base,
                                        AV_TIME_BASE_Q);
    if (input->window_end < INT64_MAX && !ends_in_part(writer, stream, packet))
        return false;
    const bool cut = input->window_first > INT64_MIN || traits & DN_FIXED_RATE;
    if (type == AVMEDIA_TYPE_VIDEO)
        return lane->playing |=
               !cut || (packet->flags & AV_PKT_FLAG_KEY && begin_us >= writer->first_us);
    if (packet->flags & AV_PKT_FLAG_DISCARD) /* outside an edit */
        return !lane->playing && !cut && (traits & DN_QUICKTIME || end_us > -PRE_ROLL_US / 4);
    lane->playing = true;
    if (!cut || begin_us >= writer->first_us)
        return true;
    if (type == AVMEDIA_TYPE_AUDIO)
        return traits & DN_QUICKTIME ? end_us > writer->first_us - PRE_ROLL_US
                                     : begin_us > writer->first_us - 1000;
    /* A subtitle that is already showing starts with the part. */
    const int64_t first = av_rescale_q(writer->first_us, AV_TIME_BASE_Q, stream->time_base);
    packet->duration -= first - time;
    packet->pts = packet->dts = first;
    return end_us > writer->first_us;
}

/* Sound in MXF and DV has no times and must last as long as the picture, or the muxer leaves frames
 * out. This adds silence, up to a time on the input's clock. */
static enum dn_status pad_sound(struct dn_writer *writer, int index, int64_t until_us,
                                struct dn_error *err)
{
    const AVCodecParameters *par = writer->input->demuxer->streams[index]->codecpar;
    const int sample_bytes = av_get_bits_per_sample(par->codec_id) / 8 * par->ch_layout.nb_channels;
    if (!(writer->plan->container->traits & DN_FIXED_RATE) || writer->written[index].place < 0 ||
        par->codec_type != AVMEDIA_TYPE_AUDIO || !sample_bytes)
        return DN_OK;
    const AVRational base = {1, par->sample_rate};
    const int64_t wanted = av_rescale_q(until_us - writer->first_us, AV_TIME_BASE_Q, base);
    enum dn_status status = DN_OK;
    for (int64_t had; !status && (had = writer->written[index].bytes / sample_bytes) < wanted;) {
        AVPacket *silence = av_packet_alloc();
        const int samples = (int)FFMIN(wanted - had, 1024);
        if (silence && av_new_packet(silence, samples * sample_bytes) >= 0) {
            memset(silence->data, 0, silence->size);
            silence->pts = silence->dts = had;
            silence->duration = samples;
            status = put(writer, index, silence, base, err);
        } else {
            status = dn_fail_memory(err);
        }
        av_packet_free(&silence);
    }
    return status;
}

/* Pads the sound that has ended by then, or all of it once the picture is complete. */
static enum dn_status pad_ended(struct dn_writer *writer, int64_t until_us, bool all,
                                struct dn_error *err)
{
    for (int i = 0; i < writer->input->stream_count; i++) {
        const AVStream *stream = writer->input->demuxer->streams[i];
        const bool ended =
            stream->duration > 0 && !av_fifo_can_read(writer->lanes[i].waiting) &&
            av_compare_ts(av_sat_add64(FFMAX(stream->start_time, 0), stream->duration),
                          stream->time_base, until_us - AV_TIME_BASE, AV_TIME_BASE_Q) < 0;
        if ((all || ended) && pad_sound(writer, i, until_us, err))
            return err->status;
    }
    return DN_OK;
}

static enum dn_status put_oldest(struct dn_writer *writer, int index, struct dn_error *err)
{
    const AVStream *stream = writer->input->demuxer->streams[index];
    AVPacket *packet = NULL;
    av_fifo_read(writer->lanes[index].waiting, &packet, 1);
    writer->waiting_bytes -= packet->size + DN_PACKET_OVERHEAD_BYTES;
    enum dn_status status = DN_OK;
    if (packet->dts == AV_NOPTS_VALUE) /* as for data in a transport stream */
        packet->dts = packet->pts != AV_NOPTS_VALUE
                          ? packet->pts
                          : av_rescale_q(writer->picture_us, AV_TIME_BASE_Q, stream->time_base);
    if (packet->pts == AV_NOPTS_VALUE)
        packet->pts = packet->dts;
    if (belongs(writer, stream, packet)) {
        const int64_t begin_us = av_rescale_q(packet->dts, stream->time_base, AV_TIME_BASE_Q);
        if (!writer->written[index].packets && begin_us > writer->first_us + 1000)
            status = pad_sound(writer, index, FFMIN(begin_us, writer->picture_us), err);
        rebase(writer, packet, stream);
        status = status ? status : put(writer, index, packet, stream->time_base, err);
    }
    av_packet_free(&packet);
    return status;
}

/* Writes the waiting packets that are due by then, earliest first. */
static enum dn_status put_due(struct dn_writer *writer, int64_t until_us, struct dn_error *err)
{
    while (writer->waiting_bytes) {
        int earliest = -1;
        int64_t earliest_us = INT64_MAX;
        for (int i = 0; i < writer->input->stream_count; i++) {
            const AVPacket *head;
            if (av_fifo_peek(writer->lanes[i].waiting, &head, 1, 0) < 0)
                continue;
            const int64_t us = av_rescale_q(
                head->dts, writer->input->demuxer->streams[i]->time_base, AV_TIME_BASE_Q);
            if (earliest < 0 || us < earliest_us) {
                earliest = i;
                earliest_us = us;
            }
        }
        if (earliest_us > until_us && writer->waiting_bytes <= MAX_WAITING_BYTES)
            break;
        if (put_oldest(writer, earliest, err))
            return err->status;
    }
    return DN_OK;
}

static enum dn_status hold(struct dn_writer *writer, AVPacket *packet, struct dn_error *err)
{
    const struct dn_input *input = writer->input;
    AVPacket *held = av_packet_clone(packet);
    if (!held || av_fifo_write(writer->lanes[packet->stream_index].waiting, &held, 1) < 0) {
        av_packet_free(&held);
        return dn_fail_memory(err);
    }
    writer->waiting_bytes += packet->size + DN_PACKET_OVERHEAD_BYTES;
    if (writer->waiting_bytes <= MAX_WAITING_BYTES)
        return DN_OK;
    const int64_t likely_first = FFMAX(input->window_first, FFMAX(input->video->start_time, 0));
    if (!writer->started && start(writer, likely_first, err))
        return err->status;
    return put_due(writer, INT64_MIN, err);
}

/* What lies between two ADTS frames after a loss. It is no sound, and every muxer refuses it. */
static bool is_debris(const AVCodecParameters *par, const AVPacket *packet)
{
    const int header_bytes = 7;
    return par->codec_id == AV_CODEC_ID_AAC && !par->extradata_size &&
           (packet->size < header_bytes || packet->data[0] != 0xff);
}

enum dn_status dn_writer_copy(void *context, AVPacket *packet, struct dn_error *err)
{
    struct dn_writer *writer = context;
    const AVStream *stream = writer->input->demuxer->streams[packet->stream_index];
    const enum dn_fate fate = writer->plan->fates[stream->index];
    if (fate == DN_DROPPED && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO &&
        !(writer->plan->container->traits & DN_PICTURE_ONLY))
        return dn_fail(err, DN_STREAM_NOT_STORABLE,
                       "the sound of stream %d begins too late for %s to describe it; use ts",
                       stream->index, DN_CONTAINER_NAME(writer->plan->container));
    if (fate != DN_COPIED || stream->disposition & AV_DISPOSITION_ATTACHED_PIC ||
        (dn_input_is(writer->input, "mpegts") && is_debris(stream->codecpar, packet)))
        return DN_OK;
    pthread_mutex_lock(&writer->lock);
    const enum dn_status status = hold(writer, packet, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

/* A seek loses a cover's packet, so they are taken from their streams. */
static enum dn_status put_covers(struct dn_writer *writer, struct dn_error *err)
{
    for (int i = 0; i < writer->input->stream_count; i++) {
        const AVStream *stream = writer->input->demuxer->streams[i];
        if (writer->written[i].place < 0 || !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC))
            continue;
        AVPacket *cover = av_packet_clone(&stream->attached_pic);
        if (!cover)
            return dn_fail_memory(err);
        cover->pts = cover->dts = 0;
        const enum dn_status status = put(writer, i, cover, stream->time_base, err);
        av_packet_free(&cover);
        if (status)
            return status;
    }
    return DN_OK;
}

static enum dn_status put_picture(struct dn_writer *writer, AVPacket *packet, struct dn_error *err)
{
    const struct dn_encoder *encoder = &writer->plan->encoder;
    const AVStream *video = writer->input->video;
    struct dn_written *written = &writer->written[video->index];
    if ((!writer->started && start(writer, encoder->first_time, err)) ||
        (!written->packets && put_covers(writer, err)))
        return err->status;
    if (writer->y4m) {
        written->packets++;
        return dn_y4m_write(writer->y4m, (const AVFrame *)packet->data, err)
                   ? err->status
                   : check(writer, 0, err);
    }
    const bool counted = writer->plan->container->traits & DN_FIXED_RATE;
    const AVRational base = counted ? encoder->context->time_base : video->time_base;
    writer->picture_us =
        av_rescale_q(packet->dts, base, AV_TIME_BASE_Q) + counted * writer->first_us;
    if (!counted)
        rebase(writer, packet, video);
    if (put_due(writer, writer->picture_us, err) ||
        (counted && pad_ended(writer, writer->picture_us, false, err)))
        return err->status;
    return put(writer, video->index, packet, base, err);
}

enum dn_status dn_writer_picture(void *context, AVPacket *packet, struct dn_error *err)
{
    struct dn_writer *writer = context;
    if (writer->plan->container->traits & DN_STILL) {
        struct dn_written *written = &writer->written[writer->input->video->index];
        return dn_still_write(writer->plan, &writer->paths, writer->fd, written->packets++, packet,
                              &writer->size, err);
    }
    dn_tags_mark_matrix(writer->plan->encoder.context, packet);
    pthread_mutex_lock(&writer->lock);
    const enum dn_status status = put_picture(writer, packet, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

enum dn_status dn_writer_finish(struct dn_writer *writer, struct dn_error *err)
{
    dn_y4m_close(&writer->y4m);
    if (writer->muxer) {
        const struct dn_encoder *encoder = &writer->plan->encoder;
        const int64_t length_us =
            av_rescale_q(encoder->sent, encoder->context->time_base, AV_TIME_BASE_Q);
        if (put_due(writer, INT64_MAX, err) ||
            pad_ended(writer, writer->first_us + length_us, true, err) ||
            check(writer, av_write_trailer(writer->muxer), err))
            return err->status;
        writer->size = FFMAX(avio_size(writer->io), avio_tell(writer->io));
    }
    if (writer->fd != STDOUT_FILENO &&
        (dn_output_is_sequence(&writer->paths) ? syncfs : fsync)(writer->fd))
        return dn_fail_errno(err, errno, "cannot write the output");
    return DN_OK;
}

const struct dn_written *dn_writer_written(const struct dn_writer *writer)
{
    return writer->written;
}

int64_t dn_writer_size(const struct dn_writer *writer)
{
    return writer->size;
}
