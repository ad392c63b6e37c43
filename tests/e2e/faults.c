/* Loaded with LD_PRELOAD, to provoke faults from outside the program.
 *
 * A fault applies to the files in FOLDER for as long as the file FOLDER.fault names it.
 *   On writing:   slow, hang, crash, nonsense, gpu-failure, full, no-memory
 *   On syncing:   sync-fails
 *   On renaming:  kill-before-rename, kill-after-rename, rename-fails
 * Each rename that succeeds adds the new name to the file FOLDER.renames. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_beside(int fd, bool is_folder, const char *suffix, int flags)
{
    char link[32], path[PATH_MAX + 16] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, PATH_MAX) <= 0 || *path != '/')
        return -1;
    snprintf(is_folder ? strchr(path, '\0') : strrchr(path, '/'), 16, "%s", suffix);
    return open(path, flags | O_CLOEXEC, 0666);
}

static bool has_fault(int fd, bool is_folder, const char *name)
{
    char text[32] = "";
    const int marker = open_beside(fd, is_folder, ".fault", O_RDONLY);
    if (marker < 0)
        return false;
    const bool named = read(marker, text, sizeof text - 1) > 0 && !strcmp(text, name);
    close(marker);
    return named;
}

static int fail_with(int errno_value)
{
    errno = errno_value;
    return -1;
}

/* Says what a worker says after a fatal CUDA error, which a test machine cannot have. */
static void report_gpu_failure(void)
{
#define REPORT                                                                                     \
    "{\"type\":\"result\",\"error\":{\"code\":\"gpu_failure\",\"detail\":\"CUDA failed\"}}"
    const struct {
        uint32_t json_size, data_size;
        char json[sizeof REPORT];
    } message = {sizeof REPORT - 1, 0, REPORT};
    if (write(3, &message, 2 * sizeof(uint32_t) + message.json_size) > 0)
        pause();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    while (has_fault(fd, false, "hang"))
        usleep(20000);
    if (has_fault(fd, false, "slow")) {
        usleep(20000);
        size = 1;
    }
    if (has_fault(fd, false, "crash"))
        raise(SIGUSR1); /* fatal, and neither dumps core nor wakes a sanitizer */
    if (has_fault(fd, false, "nonsense"))
        dprintf(3, "this is not a message");
    if (has_fault(fd, false, "gpu-failure"))
        report_gpu_failure();
    if (has_fault(fd, false, "full"))
        return fail_with(ENOSPC);
    if (has_fault(fd, false, "no-memory"))
        return fail_with(ENOMEM);
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return pwrite(fd, data, size, offset);
}

int fsync(int fd)
{
    return has_fault(fd, false, "sync-fails") ? fail_with(EIO) : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    if (has_fault(to_folder, true, "kill-before-rename"))
        kill(getpid(), SIGKILL);
    if (has_fault(to_folder, true, "rename-fails"))
        return fail_with(EIO);
    if (syscall(SYS_renameat2, from_folder, from, to_folder, to, flags))
        return -1;
    const int record = open_beside(to_folder, true, ".renames", O_WRONLY | O_CREAT | O_APPEND);
    dprintf(record, "%s\n", to);
    close(record);
    if (has_fault(to_folder, true, "kill-after-rename"))
        kill(getpid(), SIGKILL);
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
