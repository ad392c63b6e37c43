/* Two clocks: one for durations, and the time of day. */
#ifndef DN_BASE_CLOCK_H
#define DN_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum {
    DN_TIME_SIZE = sizeof "2000-01-01T00:00:00.000Z"
};

/* Never goes back; only differences mean anything. */
static inline double dn_clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Milliseconds since 1970 by this machine's clock. */
int64_t dn_time_now_ms(void);

/* Writes RFC 3339 in UTC, and returns out. */
char *dn_time_format(char out[DN_TIME_SIZE], int64_t time_ms);

#endif
