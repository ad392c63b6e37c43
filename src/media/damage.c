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
        return dn_fail(err, err->status, "%s; set on_damage to conceal to go on regardless",
                       err->message);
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

/* A recording may begin anywhere, and a seek lands before the frames that are wanted. Damage before
 * the window counts only if the window is decoded from it, which is known once it has begun. */
enum dn_status dn_watch_damaged(struct dn_watch *watch, int64_t time, struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    if (time >= input->window_end || (!watch->decoded && !input->picture.plain_start))
        return DN_OK;
    if (time >= input->window_first)
        return corrupt(watch, time, err);
    watch->spoilt_time = watch->spoilt ? FFMAX(watch->spoilt_time, time) : time;
    watch->spoilt = true;
    return DN_OK;
}

struct dn_watched_packet *dn_watch_listener(struct dn_watch *watch, int64_t time)
{
    struct dn_watched_packet *sent = &watch->sent[watch->packets % DN_WATCHED_PACKETS];
    sent->listener.report = watch->input->setup.report;
    sent->watch = watch;
    sent->time = time;
    return sent;
}

/* A packet that the demuxer flags is where the file is cut off, where two recordings were joined,
 * or damage. The next few packets tell which. */
static enum dn_status weigh_suspicion(struct dn_watch *watch, const AVPacket *packet, bool is_video,
                                      struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    if (packet->flags & AV_PKT_FLAG_CORRUPT && !watch->suspicion) {
        watch->suspicion = SUSPICION_PACKETS;
        watch->suspect_time = watch->read_time;
        watch->allowed_packets =
            SUSPICION_PACKETS + (is_video ? 0 : (int)(av_q2d(input->picture.rate) / 2));
        return DN_OK;
    }
    if (!watch->suspicion || !is_video || --watch->suspicion)
        return DN_OK;
    const int64_t us = av_rescale_q(watch->suspect_time, input->video->time_base, AV_TIME_BASE_Q);
    if (input->splices && llabs(av_sat_sub64(us, input->splice_us) / 2) < AV_TIME_BASE / 2)
        return DN_OK;
    /* The segments of one stream restart their counters at a key frame, with no frame missing. */
    if (dn_input_is(input, "mpegts") && watch->key_packet > 1 &&
        watch->packets - watch->key_packet <= watch->allowed_packets &&
        (!watch->gap_packet || watch->packets - watch->gap_packet > watch->allowed_packets + 1))
        return DN_OK;
    return dn_watch_damaged(watch, watch->suspect_time, err);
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
    if (packet->flags & AV_PKT_FLAG_KEY && packet->pts <= input->window_first)
        watch->base_time = packet->pts;
    watch->last_dts = packet->dts;
}

enum dn_status dn_watch_packet(struct dn_watch *watch, const AVPacket *packet, struct dn_error *err)
{
    const bool is_video = packet->stream_index == watch->input->video->index;
    if (is_video)
        count_packet(watch, packet);
    return weigh_suspicion(watch, packet, is_video, err);
}

/* Goes through what the decoder has logged. now stands in for a packet that has no time. */
static enum dn_status hear(struct dn_watch *watch, int64_t now, struct dn_error *err)
{
    for (int i = 1; i <= DN_WATCHED_PACKETS; i++) {
        struct dn_watched_packet *sent = &watch->sent[(watch->packets + i) % DN_WATCHED_PACKETS];
        const int64_t time = sent->time == AV_NOPTS_VALUE ? now : sent->time;
        if (atomic_exchange(&sent->listener.damaged, false) && dn_watch_damaged(watch, time, err))
            return err->status;
    }
    return DN_OK;
}

static bool heard_of_a_cut(const struct dn_watch *watch)
{
    bool cut = false;
    for (int i = 0; i < DN_WATCHED_PACKETS; i++)
        cut |= watch->sent[i].listener.cut;
    return cut;
}

enum dn_status dn_watch_end(struct dn_watch *watch, struct dn_error *err)
{
    const struct dn_input *input = watch->input;
    if (watch->next_time >= input->window_end)
        return DN_OK;
    if (dn_input_is_cut(input) || (input->is_still && heard_of_a_cut(watch)) ||
        dn_input_ended_early(input) ||
        ((watch->suspicion || input->listener.cut) && !dn_input_declares_size(input)))
        return truncated(watch, err);
    if (hear(watch, watch->last_time, err))
        return err->status;
    if (watch->suspicion || input->listener.damaged || watch->refused ||
        dn_input_has_late_hole(input))
        return dn_watch_damaged(watch, watch->last_time, err);
    const int64_t listed = input->trimmed ? 0 : dn_input_indexed_frames(input);
    if (watch->packets >= listed)
        return DN_OK;
    dn_fail(err, DN_INPUT_CORRUPT,
            "the input is damaged: %" PRId64 " of the %" PRId64
            " frames that it lists can be found",
            watch->packets, listed);
    return tolerate(watch, err);
}

enum dn_status dn_watch_frame(struct dn_watch *watch, const AVFrame *frame, struct dn_error *err)
{
    const bool flagged =
        watch->refused || frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT;
    watch->refused = false;
    if (hear(watch, frame->pts, err) || (flagged && dn_watch_damaged(watch, frame->pts, err)))
        return err->status;
    if (!watch->spoilt || frame->pts < watch->input->window_first)
        return DN_OK;
    watch->spoilt = false;
    const bool inherited =
        watch->base_time != AV_NOPTS_VALUE && watch->spoilt_time >= watch->base_time;
    return inherited ? corrupt(watch, watch->spoilt_time, err) : DN_OK;
}
