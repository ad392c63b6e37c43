/* Log lines on standard error. Any thread may write them. */
#ifndef DN_BASE_LOG_H
#define DN_BASE_LOG_H

#include <stddef.h>
#include <stdint.h>

enum dn_log_level {
    DN_LOG_ERROR,
    DN_LOG_WARNING,
    DN_LOG_INFO
};

enum {
    DN_TIME_SIZE = sizeof "2000-01-01T00:00:00.000Z"
};

/* job_id may be NULL. The message may quote what a user typed: it stays one line. */
void dn_log(enum dn_log_level level, const char *job_id, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies text as valid UTF-8 on one line, with \xNN for other bytes; cuts what does not fit. */
void dn_log_escape(char *out, size_t size, const char *text);

/* Milliseconds since 1970 by this machine's clock. */
int64_t dn_time_now_ms(void);

/* Writes RFC 3339 in UTC, and returns out. */
char *dn_time_format(char out[DN_TIME_SIZE], int64_t time_ms);

#endif
