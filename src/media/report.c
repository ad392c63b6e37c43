/* Warnings, and the routing of FFmpeg's log to the job that it is about. */
#include "media/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "media/compat.h"

enum {
    MAX_LOG_LINES = 200 /* a damaged file can yield several for each frame */
};

static _Thread_local struct dn_report *thread_report;
static _Thread_local char complaint[256];

/* Decoders hide damage and go on, and with frame threads the flag on the frame can be lost, so
 * their words are the only sure sign. Complaints about SEI and references after a seek are
 * harmless, and match none of these. */
static bool tells_of_damage(const char *line)
{
    static const char *const signs[] = {
        "concealing",
        "damaged",
        "error while decoding",
        "CRC mismatch",
        "mismatching",
        "overread",
        "Invalid NAL unit",
        "Could not find ref",
        "cu_qp_delta",
        "CABAC_MAX_BIN",
        "error y=",
        "slice end mismatch",
        "EBML number",
        "exceeds containing",
        "invalid plane data",
        "AC EOB",
        "sync lost",
        "Packet mismatch",
        "asf bad header",
        "asf skip 0 (",
        "fragment position invalid",
        "Error parsing NAL",
        "bytestream end",
        "Invalid undecodable",
    };
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strcasestr(line, signs[i]))
            return !strstr(line, "SEI") && !strstr(line, "VUI") && !strstr(line, "PS");
    return false;
}

static struct dn_listener *listener_of(void *object)
{
    if (!object)
        return NULL;
    const AVClass *class = *(const AVClass **)object;
    if (class == avcodec_get_class())
        return ((AVCodecContext *)object)->opaque;
    return class == avformat_get_class() ? ((AVFormatContext *)object)->opaque : NULL;
}

static void note_damage(struct dn_listener *listener, void *object)
{
    const AVFormatContext *format = object;
    if (!atomic_exchange(&listener->damaged, true) &&
        *(const AVClass **)object == avformat_get_class() && format->pb)
        listener->damage_at = avio_tell(format->pb);
}

__attribute__((format(printf, 3, 0))) static void on_message(void *object, int level,
                                                             const char *format, va_list args)
{
    level &= 0xff; /* the rest is a colour */
    if (level > AV_LOG_INFO)
        return;
    char text[sizeof complaint], line[sizeof text + 64];
    vsnprintf(text, sizeof text, format, args);
    text[strcspn(text, "\n")] = '\0';
    struct dn_listener *listener = listener_of(object);
    if (listener && tells_of_damage(text))
        note_damage(listener, object);
    if (listener && (strstr(text, "ended prematurely") || strstr(text, "EOI missing")))
        listener->cut = true;
    if (level <= AV_LOG_ERROR && !*complaint)
        memcpy(complaint, text, sizeof text);

    struct dn_report *report = listener ? listener->report : thread_report;
    if (level > AV_LOG_WARNING || !*text || !report || !report->on_log ||
        report->log_lines++ >= MAX_LOG_LINES)
        return;
    const AVClass *class = object ? *(const AVClass **)object : NULL;
    snprintf(line, sizeof line, "%s: %s",
             class && class->item_name ? class->item_name(object) : "ffmpeg", text);
    report->on_log(report->context, line);
}

void dn_report_init(void)
{
    av_log_set_level(AV_LOG_WARNING);
    av_log_set_callback(on_message);
    setenv("SVT_LOG", "1", 0); /* SVT-AV1 prints a banner of its own */
}

void dn_report_attach(struct dn_report *report)
{
    thread_report = report;
}

bool dn_report_stopped(const struct dn_report *report)
{
    return report->stop || (report->cancel && *report->cancel);
}

enum dn_status dn_report_check(const struct dn_report *report, struct dn_error *err)
{
    return dn_report_stopped(report) ? dn_fail(err, DN_CANCELED, "the job was canceled") : DN_OK;
}

__attribute__((format(printf, 4, 0))) static void
add_warning(struct dn_report *report, const char *code, bool once, const char *format, va_list args)
{
    pthread_mutex_lock(&report->lock);
    int alike = 0;
    for (int i = 0; i < report->warning_count; i++)
        alike += !strcmp(report->warnings[i].code, code);
    /* Hundreds of dropped fonts must leave room for other kinds of warning. */
    if (alike < (once ? 1 : DN_MAX_WARNINGS / 4) && report->warning_count < DN_MAX_WARNINGS) {
        struct dn_warning *warning = &report->warnings[report->warning_count++];
        warning->code = code;
        vsnprintf(warning->message, sizeof warning->message, format, args);
    }
    pthread_mutex_unlock(&report->lock);
}

void dn_warn(struct dn_report *report, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_warning(report, code, false, format, args);
    va_end(args);
}

void dn_warn_once(struct dn_report *report, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_warning(report, code, true, format, args);
    va_end(args);
}

const char *dn_av_complaint(void)
{
    return complaint;
}

void dn_av_forget(void)
{
    *complaint = '\0';
}

enum dn_status dn_fail_av(struct dn_error *err, enum dn_status status, int code, const char *format,
                          ...)
{
    char doing[700];
    va_list args;
    va_start(args, format);
    vsnprintf(doing, sizeof doing, format, args);
    va_end(args);
    if (code == AVERROR_EXIT)
        return dn_fail(err, DN_CANCELED, "the job was canceled");
    if (code == AVERROR(ENOMEM) && status != DN_INPUT_UNREADABLE)
        return dn_fail_errno(err, ENOMEM, "%s", doing);
    return dn_fail(err, status, "%s: %s", doing, *complaint ? complaint : av_err2str(code));
}

enum dn_status dn_fail_memory(struct dn_error *err)
{
    return dn_fail(err, DN_OUT_OF_MEMORY, "the host has no memory left for the job");
}
