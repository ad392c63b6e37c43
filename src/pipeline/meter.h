/* A job's progress, told ten times a second from a thread of its own, so that a long probe, index
 * move or check still shows that it is alive. */
#ifndef DN_PIPELINE_METER_H
#define DN_PIPELINE_METER_H

#include "media/report.h"
#include "pipeline/pipeline.h"

enum dn_phase {
    DN_PHASE_PROBING,
    DN_PHASE_DENOISING,
    DN_PHASE_FINISHING,
    DN_PHASE_VERIFYING,
};

struct dn_meter {
    const struct dn_run *run;
    const struct dn_report *report;
    atomic_llong frames_taken, frames_done; /* by the encoder, and out of it */

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool running;
    enum dn_phase phase;
    int64_t frames_total;
    double began, percent;
};

void dn_meter_start(struct dn_meter *meter, const struct dn_run *run,
                    const struct dn_report *report);
void dn_meter_enter(struct dn_meter *meter, enum dn_phase phase, int64_t frames_total);
void dn_meter_stop(struct dn_meter *meter);

#endif
