/* Telling whether an input is still being copied into place. */
#ifndef DN_WORKER_ARRIVAL_H
#define DN_WORKER_ARRIVAL_H

#include "pipeline/pipeline.h"

/* Of a file, or of a sequence's last file. */
struct dn_input_stamp {
    int64_t files, size, changed_ns;
};

struct dn_arrival {
    const struct dn_run *run;
    double settle_seconds;
    double noted_at;
    struct dn_input_stamp stamp;
};

/* Notes what the input is like now. */
void dn_arrival_note(struct dn_arrival *arrival, const struct dn_run *run, double settle_seconds);

/* True if an input that was read without error can be trusted to be all there: its format shows
 * when it is cut short, and the kernel vouches that no process has it open for writing. */
bool dn_arrival_whole(const struct dn_arrival *arrival);

/* Sleeps until the input has been left alone for settle_seconds. Fails with DN_INPUT_CHANGED once
 * it differs from what was noted, or with DN_CANCELED; otherwise err is not touched. */
enum dn_status dn_arrival_wait(const struct dn_arrival *arrival, struct dn_error *err);

#endif
