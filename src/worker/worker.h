/* The daemon's child process. It holds one device, and alone calls FFmpeg and CUDA. */
#ifndef DN_WORKER_WORKER_H
#define DN_WORKER_WORKER_H

#include "base/path.h"

enum {
    DN_MAX_STREAMS = 64
};

struct dn_worker_options {
    char device[16]; /* "none" makes a worker that plans its requests instead of running them */
    bool survey;     /* only reports the encoders and, for the device "auto", the GPUs */
    int streams;     /* for jobs; 0 follows from cores and the device's memory */
    int cores;       /* this device's share of the machine's */
    double settle_seconds;
};

/* Serves the daemon until it closes the socket. */
enum dn_status dn_worker_run(const struct dn_worker_options *options, const struct dn_roots *roots,
                             struct dn_error *err);

#endif
