/* The table of statuses, and the writing of messages. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct dn_status_info statuses[] = {[DN_OK] = {"ok", 200, false, "Success"},
#define STATUS_ROW(name, ...) [name] = {__VA_ARGS__},
                                                 DN_STATUSES(STATUS_ROW)};

const struct dn_status_info *dn_status_info(enum dn_status status)
{
    return &statuses[status];
}

__attribute__((format(printf, 3, 0))) static void
record(struct dn_error *err, enum dn_status status, const char *format, va_list args)
{
    /* Built aside, so that a caller may quote the message that it replaces. */
    struct dn_error fresh = {.status = status};
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    *err = fresh;
}

enum dn_status dn_fail(struct dn_error *err, enum dn_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(err, status, format, args);
    va_end(args);
    return status;
}

static enum dn_status status_of_errno(int errno_value)
{
    if (errno_value == ENOSPC || errno_value == EDQUOT || errno_value == EFBIG)
        return DN_DISK_FULL;
    return errno_value == ENOMEM ? DN_OUT_OF_MEMORY : DN_IO_ERROR;
}

enum dn_status dn_fail_errno(struct dn_error *err, int errno_value, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(err, status_of_errno(errno_value), format, args);
    va_end(args);
    const size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s", strerror(errno_value));
    return err->status;
}

enum dn_status dn_blame(struct dn_error *err, const char *pointer)
{
    snprintf(err->pointer, sizeof err->pointer, "%s", pointer);
    return err->status;
}
