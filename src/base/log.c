/* Log lines: one write each, so that threads and worker processes do not interleave. */
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "base/utf8.h"

/* The length of the character that text starts with; 0 if it is not valid, or is a control. */
static size_t printable_length(const char *text)
{
    const unsigned char lead = (unsigned char)text[0];
    const bool control =
        lead < ' ' || lead == 0x7f || (lead == 0xc2 && (unsigned char)text[1] < 0xa0);
    return control ? 0 : dn_utf8_length(text);
}

void dn_log_escape(char *out, size_t size, const char *text)
{
    size_t used = 0;
    while (*text && used + sizeof "\\xNN" <= size) {
        const size_t length = printable_length(text);
        memcpy(out + used, text, length);
        used += length ? length : (size_t)sprintf(out + used, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    out[used] = '\0';
}

void dn_log(enum dn_log_level level, const char *job_id, const char *format, ...)
{
    static const struct {
        const char *name;
        int priority;
    } levels[] = {{"error", LOG_ERR}, {"warning", LOG_WARNING}, {"info", LOG_INFO}};

    char message[1536], escaped[2048], prefix[64], time[DN_TIME_SIZE], line[2304];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    dn_log_escape(escaped, sizeof escaped, message);

    /* The journal stamps lines itself, and reads the level from the prefix. */
    if (getenv("JOURNAL_STREAM") && !isatty(STDERR_FILENO))
        snprintf(prefix, sizeof prefix, "<%d>", levels[level].priority);
    else
        snprintf(prefix, sizeof prefix, "%s %s ", dn_time_format(time, dn_time_now_ms()),
                 levels[level].name);
    const int length =
        job_id ? snprintf(line, sizeof line, "%sjob %.64s: %s\n", prefix, job_id, escaped)
               : snprintf(line, sizeof line, "%s%s\n", prefix, escaped);
    fwrite(line, 1, (size_t)length, stderr);
}
