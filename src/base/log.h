/* Log lines on standard error. Any thread may write them. */
#ifndef DN_BASE_LOG_H
#define DN_BASE_LOG_H

#include <stddef.h>

#include "base/clock.h"

enum dn_log_level {
    DN_LOG_ERROR,
    DN_LOG_WARNING,
    DN_LOG_INFO
};

/* job_id may be NULL. The message may quote what a user typed: it stays one line. */
void dn_log(enum dn_log_level level, const char *job_id, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies text as valid UTF-8 on one line, with \xNN for other bytes; cuts what does not fit. */
void dn_log_escape(char *out, size_t size, const char *text);

#endif
