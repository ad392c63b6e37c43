/* Whether damage in a packet reaches the frames that are shown. Packets are numbered from 1 as they
 * go to the decoder, and a frame is made from those between its key frame and its own. */
#ifndef DN_MEDIA_LINEAGE_H
#define DN_MEDIA_LINEAGE_H

#include "media/input.h"

enum {
    DN_LINEAGE_PACKETS = 64 /* more than frame threads and reordering hold */
};

/* Frame threads log damage many frames before it is shown, so each packet has its own listener. */
struct dn_sent_packet {
    struct dn_listener listener;
    void *owner;
    int64_t time; /* or AV_NOPTS_VALUE */
    bool key;
};

/* Start it zeroed but for the first two. */
struct dn_lineage {
    const struct dn_input *input;
    void *owner;
    int64_t sent, decoded; /* packets so far; each up to decoded is done with */
    int64_t key, key_time; /* the latest key frame among those */
    int64_t base;          /* the key frame that the first frame shown is made from */
    bool showing;
    int64_t damaged, damaged_time; /* the latest such packet, or 0 */
    struct dn_sent_packet packets[DN_LINEAGE_PACKETS];
};

/* Numbers the packet, and returns the opaque that the decoder is to have for it. NULL gives the
 * opaque for the time before any. */
struct dn_sent_packet *dn_lineage_add(struct dn_lineage *lineage, const AVPacket *packet);

/* For damage that was not logged. */
void dn_lineage_blame(struct dn_lineage *lineage, int64_t number);

/* A frame has come from this packet, and lies in the window or before it. */
void dn_lineage_frame(struct dn_lineage *lineage, int64_t number, bool shown);

/* Whether there is damage, not told of before, in what the frames shown so far are made from. *time
 * is set if its packet has one. */
bool dn_lineage_spoilt(struct dn_lineage *lineage, int64_t *time);

/* Whether the decoder has logged that a recent packet ends early. */
bool dn_lineage_has_cut(const struct dn_lineage *lineage);

#endif
