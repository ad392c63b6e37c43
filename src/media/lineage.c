/* A ring of the packets that the decoder may still be working on. */
#include "media/lineage.h"

static struct dn_sent_packet *packet_of(struct dn_lineage *lineage, int64_t number)
{
    return &lineage->packets[number % DN_LINEAGE_PACKETS];
}

/* Where decoding starts at an open GOP, the frames shown before its key frame lack references. */
static void record(struct dn_lineage *lineage, int64_t number)
{
    const int64_t time = packet_of(lineage, number)->time;
    const bool leading =
        number > lineage->key && lineage->key && time != AV_NOPTS_VALUE && time < lineage->key_time;
    if (number < lineage->damaged ||
        (leading && (lineage->key == 1 || time < lineage->input->window_first)))
        return;
    lineage->damaged = number;
    lineage->damaged_time = time;
}

static void catch_up(struct dn_lineage *lineage, int64_t number)
{
    while (lineage->decoded < number) {
        struct dn_sent_packet *packet = packet_of(lineage, ++lineage->decoded);
        if (packet->key) {
            lineage->key = lineage->decoded;
            lineage->key_time = packet->time;
        }
        if (atomic_exchange(&packet->listener.damaged, false))
            record(lineage, lineage->decoded);
    }
}

struct dn_sent_packet *dn_lineage_add(struct dn_lineage *lineage, const AVPacket *packet)
{
    lineage->sent += packet != NULL;
    catch_up(lineage, lineage->sent - DN_LINEAGE_PACKETS);
    struct dn_sent_packet *sent = packet_of(lineage, lineage->sent);
    *sent = (struct dn_sent_packet){.listener.report = lineage->input->setup.report,
                                    .owner = lineage->owner};
    if (packet) {
        sent->time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
        sent->key = packet->flags & AV_PKT_FLAG_KEY;
    }
    return sent;
}

void dn_lineage_blame(struct dn_lineage *lineage, int64_t number)
{
    number = FFMIN(FFMAX(number, lineage->sent - DN_LINEAGE_PACKETS + 1), lineage->sent);
    if (number > lineage->decoded)
        packet_of(lineage, number)->listener.damaged = true;
    else if (number > 0)
        record(lineage, number);
}

void dn_lineage_frame(struct dn_lineage *lineage, int64_t number, bool shown)
{
    catch_up(lineage, number);
    if (!lineage->showing && packet_of(lineage, number)->key)
        lineage->base = number;
    lineage->showing |= shown;
}

bool dn_lineage_spoilt(struct dn_lineage *lineage, int64_t *time)
{
    if (!lineage->showing || !lineage->damaged)
        return false;
    const bool spoilt =
        lineage->damaged >= lineage->base || lineage->damaged_time >= lineage->input->window_first;
    if (lineage->damaged_time != AV_NOPTS_VALUE)
        *time = lineage->damaged_time;
    lineage->damaged = 0;
    return spoilt;
}

bool dn_lineage_has_cut(const struct dn_lineage *lineage)
{
    bool cut = false;
    for (int i = 0; i < DN_LINEAGE_PACKETS; i++)
        cut |= lineage->packets[i].listener.cut;
    return cut;
}
