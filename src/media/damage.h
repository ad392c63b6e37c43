/* Telling damage and truncation from what a sound file may hold, such as a join or a ragged start.
 * Each check fails with the cause or, if the job conceals, turns it into a warning. */
#ifndef DN_MEDIA_DAMAGE_H
#define DN_MEDIA_DAMAGE_H

#include "media/input.h"

enum {
    DN_WATCHED_PACKETS = 64 /* more than frame threads and reordering hold */
};

/* Frame threads log damage many frames before it is shown, so each packet has its own listener. */
struct dn_watched_packet {
    struct dn_listener listener;
    struct dn_watch *watch;
    int64_t time; /* or AV_NOPTS_VALUE */
};

/* Start it zeroed but for input, conceal, and a base_time of AV_NOPTS_VALUE. */
struct dn_watch {
    struct dn_input *input;
    bool conceal;
    bool refused; /* the decoder has returned an error since its last frame */

    /* The decoder keeps these. */
    int64_t decoded, shown, last_time, next_time;

    int64_t read_time;              /* of the video's latest packet */
    int64_t packets, last_dts;      /* the video's */
    int64_t key_packet, gap_packet; /* the latest of each kind */
    int suspicion;                  /* packets to go until a verdict */
    int64_t suspect_time;
    int allowed_packets; /* how far past a key frame the suspect may be a join */
    int64_t base_time;   /* of the key frame that the window is decoded from */
    bool spoilt;         /* there is damage before the window, */
    int64_t spoilt_time; /* the latest at this time */
    struct dn_watched_packet sent[DN_WATCHED_PACKETS];
};

/* The opaque that the decoder is to have for the video's latest packet, or before any. */
struct dn_watched_packet *dn_watch_listener(struct dn_watch *watch, int64_t time);

/* Takes every packet of every stream. */
enum dn_status dn_watch_packet(struct dn_watch *watch, const AVPacket *packet,
                               struct dn_error *err);
enum dn_status dn_watch_frame(struct dn_watch *watch, const AVFrame *frame, struct dn_error *err);
enum dn_status dn_watch_end(struct dn_watch *watch, struct dn_error *err);

/* For damage that the caller has found at this time of the video's. */
enum dn_status dn_watch_damaged(struct dn_watch *watch, int64_t time, struct dn_error *err);

#endif
