/* Watches an input's size and time of change. */
#include "worker/arrival.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "base/clock.h"

enum {
    LOOK_EVERY_MS = 100
};

/* Returns -1 if it cannot be opened; the pipeline then says why. */
static int open_newest(const struct dn_run *run, int64_t *files)
{
    struct dn_error ignored;
    char path[DN_PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s", run->spec->input);
    if (run->spec->sequence) {
        struct dn_pattern pattern;
        struct dn_numbers numbers;
        if (dn_path_find_sequence(run->roots, run->spec->input, &pattern, &numbers, &ignored))
            return -1;
        char *slash = strrchr(path, '/');
        dn_pattern_name(&pattern, numbers.last, slash ? slash + 1 : path);
        *files = numbers.count;
    }
    int fd;
    return dn_path_open_input(run->roots, path, &fd, &ignored) ? -1 : fd;
}

/* The time of change, unlike that of modification, cannot be set back by the copying program. */
static struct dn_input_stamp stamp_of(const struct dn_run *run)
{
    struct dn_input_stamp stamp = {0};
    struct stat info;
    const int fd = open_newest(run, &stamp.files);
    if (fd < 0)
        return stamp;
    if (!fstat(fd, &info)) {
        stamp.size = info.st_size;
        stamp.changed_ns = (int64_t)info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
    }
    close(fd);
    return stamp;
}

void dn_arrival_note(struct dn_arrival *arrival, const struct dn_run *run, double settle_seconds)
{
    *arrival = (struct dn_arrival){run, settle_seconds, dn_clock_seconds(), stamp_of(run)};
}

/* The first part of such a file fails its job, whereas that of a transport stream passes for a
 * shorter clip. */
static bool shows_a_cut(const char *path)
{
    static const char *const extensions[] = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".mxf",
                                             ".avi", ".y4m", ".png", ".dpx", ".tif",  ".tiff"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof extensions / sizeof *extensions; i++) {
        if (!strcasecmp(extension, extensions[i]))
            return true;
    }
    return false;
}

/* A read lease is granted only on a file with no writer. It needs the file's owner or root, and a
 * local disk or a delegation, so a refusal says nothing. A sequence may yet gain files. */
bool dn_arrival_whole(const struct dn_arrival *arrival)
{
    int64_t files;
    const struct dn_spec *spec = arrival->run->spec;
    const int fd =
        spec->sequence || !shows_a_cut(spec->input) ? -1 : open_newest(arrival->run, &files);
    if (fd < 0)
        return false;
    const bool closed = !fcntl(fd, F_SETLEASE, F_RDLCK);
    close(fd);
    return closed;
}

/* The second term bounds the wait when a file server's clock runs ahead. */
static bool settled(const struct dn_arrival *arrival)
{
    const double age = (double)dn_time_now_ms() * 1e-3 - (double)arrival->stamp.changed_ns * 1e-9;
    return fmax(age, dn_clock_seconds() - arrival->noted_at) >= arrival->settle_seconds;
}

enum dn_status dn_arrival_wait(const struct dn_arrival *arrival, struct dn_error *err)
{
    const struct dn_run *run = arrival->run;
    for (int64_t looks = 0; !settled(arrival); looks++) {
        if (atomic_load(run->cancel))
            return dn_fail(err, DN_CANCELED, "the job was canceled");
        run->on_progress(run->context, &(struct dn_progress){.phase = "waiting_for_input",
                                                             .fps = NAN,
                                                             .eta_seconds = NAN,
                                                             .frames_total = -1,
                                                             .work_done = looks});
        uv_sleep(LOOK_EVERY_MS);
        const struct dn_input_stamp now = stamp_of(run);
        if (memcmp(&now, &arrival->stamp, sizeof now) != 0)
            return dn_fail(err, DN_INPUT_CHANGED, "%.800s is still being written",
                           run->spec->input);
    }
    return DN_OK;
}
