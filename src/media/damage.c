/* Weighing the signs of damage in packets, in frames and at the end. */
#include "media/damage.h"

#include <inttypes.h>

#include "media/integrity.h"

enum {
    SUSPICION_PACKETS = 4 /* how long a gap in a transport stream has to turn out a splice */
};

/* Turns the failure in err into a warning if the job asks for that. */
static enum dn_status tolerate(struct dn_watch *watch, struct dn_error *err)
{
    if (!watch->conceal)
        return dn_advise_concealing(err);
    dn_warn_once(watch->input->setup.report,
                 err->status == DN_INPUT_TRUNCATED ? "input_truncated" : "damage_concealed",
                 "%.390s", err->message);
    return DN_OK;
}

static enum dn_status truncated(struct dn_watch *watch, struct dn_error *err)
{
    dn_fail_truncated(watch->input, watch->shown, watch->next_time, err);
    return tolerate(watch, err);
}

static enum dn_status corrupt(struct dn_watch *watch, int64_t time, struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    if (dn_input_ends_raggedly(watch->input))
        return truncated(watch, err);
    if (input->is_still)
        dn_fail(err, DN_INPUT_CORRUPT, "image number %" PRId64 " is damaged",
                input->numbers.first + time);
    else
        dn_fail(err, DN_INPUT_CORRUPT, "the input is damaged near %.3f s",
                dn_input_seconds(input, time));
    return tolerate(watch, err);
}

/* A recording may begin anywhere. */
static bool has_begun(const struct dn_watch *watch)
{
    return watch->decoded || watch->input->picture.plain_start;
}

/* A packet that the demuxer flags is where the file is cut off, where two recordings were joined,
 * or damage. The next few packets tell which. */
static bool is_a_join(const struct dn_watch *watch)
{
    const struct dn_input *input = watch->input;
    const struct dn_suspicion *suspicion = &watch->suspicion;
    const int64_t us = av_rescale_q(suspicion->time, input->video->time_base, AV_TIME_BASE_Q);
    if (input->splices && llabs(av_sat_sub64(us, input->splice_us) / 2) < AV_TIME_BASE / 2)
        return true;
    /* The segments of one stream restart their counters at a key frame, with no frame missing. */
    return dn_input_is(input, "mpegts") && watch->key_packet > 1 &&
           watch->packets - watch->key_packet <= suspicion->join_packets &&
           (!watch->gap_packet || watch->packets - watch->gap_packet > suspicion->join_packets + 1);
}

static enum dn_status weigh_suspicion(struct dn_watch *watch, const AVPacket *packet, bool is_video,
                                      struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    struct dn_suspicion *suspicion = &watch->suspicion;
    if (packet->flags & AV_PKT_FLAG_CORRUPT && !suspicion->packets_left) {
        /* Only a transport stream says whose data was lost. */
        const bool of_picture = is_video || !dn_input_is(input, "mpegts");
        const int slack = is_video ? 0 : (int)(av_q2d(input->picture.rate) / 2);
        *suspicion = (struct dn_suspicion){SUSPICION_PACKETS, watch->read_time,
                                           of_picture ? watch->lineage->sent + 1 : 0,
                                           SUSPICION_PACKETS + slack};
        return DN_OK;
    }
    if (!suspicion->packets_left || !is_video || --suspicion->packets_left || is_a_join(watch) ||
        !has_begun(watch))
        return DN_OK;
    if (suspicion->time >= input->window_first && suspicion->time < input->window_end)
        return corrupt(watch, suspicion->time, err);
    if (suspicion->number)
        dn_lineage_blame(watch->lineage, suspicion->number);
    return DN_OK;
}

static void count_packet(struct dn_watch *watch, const AVPacket *packet)
{
    const struct dn_input *input = watch->input;
    const int64_t step =
        av_rescale_q(3, av_inv_q(input->picture.rate), input->video->time_base) / 2;
    if (FFMAX(packet->pts, packet->dts) != AV_NOPTS_VALUE)
        watch->read_time = FFMAX(packet->pts, packet->dts);
    if (watch->packets++ && av_sat_sub64(packet->dts, watch->last_dts) > step)
        watch->gap_packet = watch->packets;
    if (packet->flags & AV_PKT_FLAG_KEY)
        watch->key_packet = watch->packets;
    watch->last_dts = packet->dts;
}

enum dn_status dn_watch_packet(struct dn_watch *watch, const AVPacket *packet, struct dn_error *err)
{
    const bool is_video = packet->stream_index == watch->input->video->index;
    if (is_video)
        count_packet(watch, packet);
    return weigh_suspicion(watch, packet, is_video, err);
}

enum dn_status dn_watch_frame(struct dn_watch *watch, const AVFrame *frame, int64_t number,
                              struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    const bool past = frame->pts >= input->window_end,
               shown = !past && frame->pts >= input->window_first;
    if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
        dn_lineage_blame(watch->lineage, number);
    if (!past)
        dn_lineage_frame(watch->lineage, number, shown);
    int64_t time = frame->pts;
    if (dn_lineage_spoilt(watch->lineage, &time) && has_begun(watch) && corrupt(watch, time, err))
        return err->status;
    watch->decoded++;
    watch->shown += shown;
    watch->last_time = frame->pts;
    watch->next_time = frame->pts + DN_FRAME_DURATION(frame);
    return DN_OK;
}

enum dn_status dn_watch_end(struct dn_watch *watch, struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    const bool suspicious = watch->suspicion.packets_left;
    int64_t time = watch->last_time;
    if (watch->next_time >= input->window_end)
        return dn_lineage_spoilt(watch->lineage, &time) ? corrupt(watch, time, err) : DN_OK;
    if (dn_input_is_cut(input) || (input->is_still && dn_lineage_has_cut(watch->lineage)) ||
        dn_input_ended_early(input) ||
        ((suspicious || input->listener.cut) && !dn_input_declares_size(input)))
        return truncated(watch, err);
    const bool reached = watch->last_time >= input->window_first && has_begun(watch);
    dn_lineage_frame(watch->lineage, watch->lineage->sent, reached);
    if (reached && (dn_lineage_spoilt(watch->lineage, &time) || suspicious ||
                    input->listener.damaged || dn_input_has_late_hole(input)))
        return corrupt(watch, time, err);
    const int64_t listed = input->trimmed ? 0 : dn_input_indexed_frames(input);
    if (watch->packets >= listed)
        return DN_OK;
    dn_fail(err, DN_INPUT_CORRUPT,
            "the input is damaged: %" PRId64 " of the %" PRId64
            " frames that it lists can be found",
            watch->packets, listed);
    return tolerate(watch, err);
}
