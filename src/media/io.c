/* The callbacks behind an AVIOContext. */
#include "media/io.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/pool.h"

enum {
    BUFFER_BYTES = 64 << 10,
    PIPE_BYTES = 1 << 20,
    WRITE_BACK_BYTES = 32 << 20,
    POLL_MS = 100,
    LEAST_PART_BYTES = 256 << 10,
    MAX_PARTS = 3,
};

struct file {
    int fd;
    bool is_pipe; /* or anything else that is used from where it stands */
    int64_t position, unsynced_bytes;
    int error;
    struct dn_report *report;
    struct dn_pool *pool; /* NULL unless large reads are shared out */
    int threads;
};

struct spread {
    const struct file *file;
    uint8_t *data;
    int64_t size;
    int parts;
    atomic_bool *failed;
};

static void read_part(const void *context, int part, int thread)
{
    (void)thread;
    const struct spread *spread = context;
    const int64_t at = spread->size * part / spread->parts,
                  size = spread->size * (part + 1) / spread->parts - at;
    if (pread(spread->file->fd, spread->data + at, size, spread->file->position + at) != size)
        *spread->failed = true;
}

/* False if the block was not read whole, and the plain way must be taken. */
static bool read_in_parts(struct file *file, uint8_t *data, int size)
{
    atomic_bool failed = false;
    const struct spread spread = {file, data, size, FFMIN(size / LEAST_PART_BYTES, file->threads),
                                  &failed};
    if (spread.parts < 2 || dn_report_stopped(file->report))
        return false;
    dn_pool_run(file->pool, spread.parts, read_part, &spread);
    file->position += failed ? 0 : size;
    file->report->work++;
    return !failed;
}

/* Waits for a pipe without going deaf to a cancel. */
static bool may_go_on(struct file *file, short events)
{
    struct pollfd wanted = {file->fd, events, 0};
    while (!dn_report_stopped(file->report))
        if (!file->is_pipe || poll(&wanted, 1, POLL_MS) > 0)
            return true;
    file->error = ECANCELED;
    return false;
}

/* Notes the outcome of a read or write. False on an error that another try will not mend. */
static bool advance(struct file *file, ssize_t count)
{
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
        file->error = errno;
        return false;
    }
    file->position += count > 0 ? count : 0;
    file->report->work++;
    return true;
}

static int read_some(void *opaque, uint8_t *data, int size)
{
    struct file *file = opaque;
    if (read_in_parts(file, data, size))
        return size;
    while (may_go_on(file, POLLIN)) {
        const ssize_t count = file->is_pipe ? read(file->fd, data, size)
                                            : pread(file->fd, data, size, file->position);
        if (!advance(file, count))
            break;
        if (count >= 0)
            return count ? (int)count : AVERROR_EOF;
    }
    return AVERROR(file->error);
}

/* Has the disk work alongside the encoder, so that little is left for the last sync. */
static void start_write_back(struct file *file, int written)
{
    file->unsynced_bytes += written;
    if (file->is_pipe || file->unsynced_bytes < WRITE_BACK_BYTES)
        return;
    sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    file->unsynced_bytes = 0;
}

static int write_all(void *opaque, dn_written_byte *data, int size)
{
    struct file *file = opaque;
    if (file->fd < 0)
        return size;
    for (const int64_t start = file->position; file->position < start + size;) {
        const int64_t done = file->position - start;
        if (!may_go_on(file, POLLOUT) ||
            !advance(file, file->is_pipe
                               ? write(file->fd, data + done, FFMIN(size - done, PIPE_BYTES))
                               : pwrite(file->fd, data + done, size - done, file->position)))
            return AVERROR(file->error);
    }
    start_write_back(file, size);
    return size;
}

static int64_t seek(void *opaque, int64_t offset, int whence)
{
    struct file *file = opaque;
    struct stat info = {0};
    if (whence != SEEK_SET && file->fd >= 0 && fstat(file->fd, &info))
        return AVERROR(errno);
    if (whence == AVSEEK_SIZE)
        return info.st_size;
    offset += whence == SEEK_END ? info.st_size : whence == SEEK_CUR ? file->position : 0;
    /* A damaged index can ask for any offset, and that is no fault of the disk's. */
    return offset < 0 || offset > INT64_MAX / 2 ? AVERROR(EINVAL) : (file->position = offset);
}

AVIOContext *dn_io_open(int fd, bool write, struct dn_report *report)
{
    const bool is_pipe = fd == (write ? STDOUT_FILENO : STDIN_FILENO);
    if (is_pipe)
        fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES);
    struct file *file = av_malloc(sizeof *file);
    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    AVIOContext *io =
        file && buffer
            ? avio_alloc_context(buffer, BUFFER_BYTES, write, file, write ? NULL : read_some,
                                 write ? write_all : NULL, is_pipe ? NULL : seek)
            : NULL;
    if (io) {
        *file = (struct file){.fd = fd, .is_pipe = is_pipe, .report = report};
        return io;
    }
    av_free(file);
    av_free(buffer);
    return NULL;
}

bool dn_io_is_in_memory(const AVIOContext *io)
{
    const struct file *file = io->opaque;
    struct statfs system;
    return !file->is_pipe && !fstatfs(file->fd, &system) && system.f_type == TMPFS_MAGIC;
}

void dn_io_spread(AVIOContext *io, int threads)
{
    struct file *file = io->opaque;
    struct dn_error ignored;
    threads = FFMIN(threads / 4, MAX_PARTS);
    if (threads > 1 && !file->pool && dn_io_is_in_memory(io) &&
        !dn_pool_open(&file->pool, threads, &ignored))
        file->threads = threads;
}

AVIOContext *dn_io_reopen(const AVIOContext *io)
{
    const struct file *file = io->opaque;
    return dn_io_open(file->fd, false, file->report);
}

void dn_io_close(AVIOContext **io)
{
    if (!*io)
        return;
    dn_pool_close(((struct file *)(*io)->opaque)->pool);
    av_free((*io)->opaque);
    av_free((*io)->buffer);
    avio_context_free(io);
}

enum dn_status dn_io_check(const AVIOContext *io, struct dn_error *err)
{
    const struct file *file = io->opaque;
    if (dn_report_check(file->report, err))
        return err->status;
    if (!file->error)
        return DN_OK;
    return dn_fail_errno(err, file->error, "cannot %s",
                         io->write_flag ? "write the output" : "read the input");
}
