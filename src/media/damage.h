/* Telling damage and truncation from what a sound file may hold, such as a join or a ragged start.
 * Each check fails with the cause or, if the job conceals, turns it into a warning. */
#ifndef DN_MEDIA_DAMAGE_H
#define DN_MEDIA_DAMAGE_H

#include "media/lineage.h"

/* A packet that the demuxer has flagged. */
struct dn_suspicion {
    int packets_left; /* until a verdict; 0 if there is no suspect */
    int64_t time;
    int64_t number;   /* in the lineage; 0 if the picture is untouched */
    int join_packets; /* how far past a key frame it may be a join */
};

/* Start it zeroed but for the first three. Others only read the rest. */
struct dn_watch {
    struct dn_input *input;
    struct dn_lineage *lineage;
    bool conceal;

    int64_t decoded, shown, last_time, next_time; /* of frames */
    int64_t packets, read_time, last_dts;         /* of the video's packets */
    int64_t key_packet, gap_packet;               /* the latest of each kind */
    struct dn_suspicion suspicion;
};

/* Takes every packet of every stream. */
enum dn_status dn_watch_packet(struct dn_watch *watch, const AVPacket *packet,
                               struct dn_error *err);

/* Takes every frame, with its time set, up to the first past the window. number is its packet's. */
enum dn_status dn_watch_frame(struct dn_watch *watch, const AVFrame *frame, int64_t number,
                              struct dn_error *err);

/* For when the input has no more frames. */
enum dn_status dn_watch_end(struct dn_watch *watch, struct dn_error *err);

#endif
