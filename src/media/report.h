/* What the stages of a job share: its warnings, its log, signs of life, and the call to stop. */
#ifndef DN_MEDIA_REPORT_H
#define DN_MEDIA_REPORT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

enum {
    DN_MAX_WARNINGS = 64
};

struct dn_warning {
    const char *code;
    char message[400]; /* may quote tags, so it need not be valid UTF-8 */
};

/* Start it as {.lock = PTHREAD_MUTEX_INITIALIZER} with any of the first three fields. Any thread
 * may use it. */
struct dn_report {
    const atomic_bool *cancel;
    void (*on_log)(void *context, const char *line);
    void *context;

    atomic_bool stop;  /* a stage has failed, so the others give up */
    atomic_llong work; /* rises with every read, write and frame */
    atomic_int log_lines;
    pthread_mutex_t lock;
    int warning_count;
    struct dn_warning warnings[DN_MAX_WARNINGS];
};

/* The opaque of a codec or format context, which leads its messages to the right job. */
struct dn_listener {
    struct dn_report *report;
    atomic_bool damaged; /* it has logged damage that it may not otherwise own up to */
    atomic_bool cut;     /* or that the file ends early */
    int64_t damage_at;   /* of a demuxer: how far it had read by then, in bytes */
};

/* Takes over FFmpeg's log for the process. */
void dn_report_init(void);

/* Sends this thread's other FFmpeg messages to report, or nowhere for NULL. */
void dn_report_attach(struct dn_report *report);

bool dn_report_stopped(const struct dn_report *report);

/* DN_CANCELED once the job should stop. */
enum dn_status dn_report_check(const struct dn_report *report, struct dn_error *err);

void dn_warn(struct dn_report *report, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, unless there already is a warning with this code. */
void dn_warn_once(struct dn_report *report, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The first error that FFmpeg logged on this thread since the last dn_av_forget, or "". */
const char *dn_av_complaint(void);
void dn_av_forget(void);

/* Fails with status, or with the status that an I/O or memory code stands for, and appends
 * FFmpeg's reason. */
enum dn_status dn_fail_av(struct dn_error *err, enum dn_status status, int code, const char *format,
                          ...) __attribute__((format(printf, 4, 5)));

enum dn_status dn_fail_memory(struct dn_error *err);

#endif
