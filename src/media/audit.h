/* NVDEC conceals damage inside a picture, and FFmpeg never asks it whether it had to. An audit is a
 * second session on the same packets, which throws its pictures away and asks. */
#ifndef DN_MEDIA_AUDIT_H
#define DN_MEDIA_AUDIT_H

#include "media/compat.h"

struct dn_audit;

/* Whether the driver reports damage in this codec. */
bool dn_audit_covers(enum AVCodecID id);

/* Starts on FFmpeg's device with a key frame. NULL if no audit can be had. */
struct dn_audit *dn_audit_open(const AVCodecParameters *par, AVBufferRef *device,
                               const AVPacket *first);
void dn_audit_close(struct dn_audit **closing);

/* Takes the next packet, or NULL at the end. Verdicts come some packets later: *concealed becomes
 * the number of one that was damaged, counted from 1, or 0. False if the card cannot go on. */
bool dn_audit_send(struct dn_audit *audit, const AVPacket *packet, int64_t *concealed);

#endif
