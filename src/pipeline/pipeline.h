/* One request to one file. The workers and the run command both come through here. */
#ifndef DN_PIPELINE_PIPELINE_H
#define DN_PIPELINE_PIPELINE_H

#include <stdatomic.h>

#include "backend/backend.h"
#include "base/path.h"
#include "job/spec.h"

struct dn_progress {
    const char *phase; /* a static string, such as "probing", "denoising" or "verifying" */
    double percent;    /* never falls, and stays below 100; NaN where unknown, as for the rest */
    double fps, eta_seconds;
    int64_t frames_done;
    int64_t frames_total; /* -1 where unknown */
    int64_t work_done;    /* rises whenever anything moves, for telling slow from stalled */
};

struct dn_run {
    const struct dn_spec *spec;
    const struct dn_roots *roots; /* NULL allows any path, and "-" for y4m on a pipe */
    const char *tag;              /* as in struct dn_paths */
    struct dn_stream *stream;     /* not used by dn_pipeline_plan */
    int codec_threads;            /* this job's share of the cores; 0 for all */
    const atomic_bool *cancel;    /* once set, the run ends with DN_CANCELED within a second */
    /* Optional: the job encodes nothing before this time, as dn_clock_seconds tells it. */
    const _Atomic double *rest_until;

    /* Each may be NULL, and may be called from any thread. Progress comes some ten times a second.
     */
    void (*on_progress)(void *context, const struct dn_progress *progress);
    void (*on_log)(void *context, const char *line);
    void *context;
};

/* The caller owns both. warnings is set on failure too. */
struct dn_outcome {
    json_t *result;   /* the job's "result", or the plan */
    json_t *warnings; /* an array of {"code", "message"} */
};

/* Call once in each process before any other function here. */
void dn_pipeline_init(void);

/* Probes the input and decides each stream's fate, writing nothing. */
enum dn_status dn_pipeline_plan(const struct dn_run *run, struct dn_outcome *outcome,
                                struct dn_error *err);

/* On success the output lies, checked and synced, under its temporary name, and the caller goes on
 * to dn_output_publish or dn_output_discard. A failure leaves nothing. */
enum dn_status dn_pipeline_run(const struct dn_run *run, struct dn_outcome *outcome,
                               struct dn_error *err);

/* The names of the encoders that this build of FFmpeg has for "encode.codec", as an array. */
json_t *dn_pipeline_encoders(void);

#endif
