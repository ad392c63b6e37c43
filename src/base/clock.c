/* The time of day. */
#include "base/clock.h"

#include <stdio.h>

int64_t dn_time_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

char *dn_time_format(char out[DN_TIME_SIZE], int64_t time_ms)
{
    const time_t seconds = time_ms / 1000;
    struct tm utc;
    const size_t used = strftime(out, DN_TIME_SIZE, "%FT%T", gmtime_r(&seconds, &utc));
    snprintf(out + used, DN_TIME_SIZE - used, ".%03dZ", (int)(time_ms % 1000));
    return out;
}
