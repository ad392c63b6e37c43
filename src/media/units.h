/* The NAL units inside an H.264 or HEVC packet. */
#ifndef DN_MEDIA_UNITS_H
#define DN_MEDIA_UNITS_H

#include "media/compat.h"

/* Whether the packet has a run of zeros inside it, as a lost sector leaves. No valid one has, and
 * neither NVDEC nor the HEVC decoder would say a word. False for other codecs. */
bool dn_units_have_hole(const AVCodecParameters *par, const AVPacket *packet);

/* A copy with only the start of each slice, which gives a decoder all but the samples. NULL for
 * other codecs, and without memory. */
AVPacket *dn_units_headers(const AVCodecParameters *par, const AVPacket *packet);

#endif
