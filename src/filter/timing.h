/* Times a whole denoiser, from a codec's layout and back, on frames already on the device. */
#ifndef DN_FILTER_TIMING_H
#define DN_FILTER_TIMING_H

#include "filter/denoiser.h"

enum {
    DN_TIMING_MAX_STREAMS = 16
};

struct dn_timing {
    struct dn_device device;
    const struct dn_denoise *denoise;
    struct dn_format format;
    int threads, streams;
    double seconds; /* roughly, for each of the two figures */
};

struct dn_times {
    double alone_ms;  /* a frame, on one stream */
    double shared_ms; /* a frame, over all the streams at once */
    size_t device_bytes;
};

enum dn_status dn_time_filter(const struct dn_timing *timing, struct dn_times *times,
                              struct dn_error *err);

#endif
