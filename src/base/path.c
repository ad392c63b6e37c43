/* Confinement. A path is opened first and the descriptor is then held against the roots, so no link
 * that is swapped in between can lead outside. */
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FD_LINK_MAX = 32
};

static bool is_mount_point(const char *folder)
{
    char above[DN_PATH_MAX + sizeof "/.."];
    snprintf(above, sizeof above, "%s/..", folder);
    struct stat info, parent;
    return !stat(folder, &info) && !stat(above, &parent) && info.st_dev != parent.st_dev;
}

static bool is_bare(const char *folder)
{
    DIR *files = is_mount_point(folder) ? NULL : opendir(folder);
    if (!files)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(files)) &&
           (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")))
        continue;
    const bool empty = !entry;
    closedir(files);
    return empty;
}

static bool lies_in(const char *root, const char *path)
{
    const size_t size = strcmp(root, "/") ? strlen(root) : 0;
    return !strncmp(path, root, size) && (path[size] == '/' || (size && !path[size]));
}

enum dn_status dn_roots_add(struct dn_roots *roots, const char *folder, struct dn_error *err)
{
    if (roots->count == DN_MAX_ROOTS)
        return dn_fail(err, DN_INVALID_FIELD, "there are more than %d media roots", DN_MAX_ROOTS);
    char *real = realpath(folder, NULL);
    if (!real)
        return dn_fail(err, DN_INVALID_FIELD, "media root %s: %s", folder, strerror(errno));
    struct stat info;
    if (stat(real, &info) || !S_ISDIR(info.st_mode)) {
        free(real);
        return dn_fail(err, DN_INVALID_FIELD, "media root %s is not a folder", folder);
    }
    roots->mounted[roots->count] = is_mount_point(real);
    roots->bare[roots->count] = is_bare(real);
    roots->path[roots->count++] = real;
    return DN_OK;
}

void dn_roots_free(struct dn_roots *roots)
{
    while (roots->count)
        free(roots->path[--roots->count]);
}

static const char *link_to(int fd, char link[FD_LINK_MAX])
{
    snprintf(link, FD_LINK_MAX, "/proc/self/fd/%d", fd);
    return link;
}

static bool is_inside(const struct dn_roots *roots, int fd, char real[DN_PATH_MAX])
{
    char link[FD_LINK_MAX];
    const ssize_t length = readlink(link_to(fd, link), real, DN_PATH_MAX - 1);
    real[length < 0 ? 0 : length] = '\0';
    for (int i = 0; roots && i < roots->count; i++) {
        if (lies_in(roots->path[i], real))
            return true;
    }
    return !roots;
}

/* Whether a path that leads nowhere would lie inside the roots. Outside them, the answer to a
 * client must not depend on whether a file exists. Cuts path short. */
static bool would_be_inside(const struct dn_roots *roots, char *path)
{
    for (char *slash; (slash = strrchr(path, '/'));) {
        struct stat info;
        if (!strcmp(slash, "/..") || (!lstat(path, &info) && S_ISLNK(info.st_mode)))
            return false;
        *slash = '\0';
        const int fd = open(*path ? path : "/", O_PATH | O_CLOEXEC);
        if (fd >= 0) {
            char real[DN_PATH_MAX];
            const bool inside = is_inside(roots, fd, real);
            close(fd);
            return inside;
        }
    }
    return false;
}

/* An O_PATH descriptor, or minus an errno value, where EXDEV means outside the roots. */
static int locate(const struct dn_roots *roots, const char *path, char real[DN_PATH_MAX])
{
    char whole[2 * DN_PATH_MAX];
    const bool relative = roots && roots->count && *path != '/';
    snprintf(whole, sizeof whole, "%s%s%s", relative ? roots->path[0] : "", relative ? "/" : "",
             path);
    const int fd = open(whole, O_PATH | O_CLOEXEC);
    if (fd < 0) {
        const int cause = errno;
        return !roots || would_be_inside(roots, whole) ? -cause : -EXDEV;
    }
    if (is_inside(roots, fd, real))
        return fd;
    close(fd);
    return -EXDEV;
}

static enum dn_status refuse(int cause, const char *path, struct dn_error *err)
{
    if (cause == EXDEV)
        return dn_fail(err, DN_PATH_NOT_ALLOWED, "%.800s leads outside the media roots", path);
    if (cause == ENOENT || cause == ENOTDIR || cause == ENAMETOOLONG || cause == ELOOP)
        return dn_fail(err, DN_INPUT_NOT_FOUND, "%.800s: %s", path, strerror(cause));
    if (cause == EACCES || cause == EPERM)
        return dn_fail(err, DN_INPUT_UNREADABLE, "%.800s: %s", path, strerror(cause));
    return dn_fail_errno(err, cause, "cannot open %.800s", path);
}

enum dn_status dn_path_open_input(const struct dn_roots *roots, const char *path, int *fd,
                                  struct dn_error *err)
{
    char real[DN_PATH_MAX], link[FD_LINK_MAX];
    *fd = -1;
    const int place = locate(roots, path, real);
    if (place < 0)
        return refuse(-place, path, err);
    struct stat info;
    enum dn_status status = DN_OK;
    if (fstat(place, &info) || !S_ISREG(info.st_mode))
        status = dn_fail(err, DN_INPUT_UNREADABLE, "%.800s is not a regular file", path);
    else if ((*fd = open(link_to(place, link), O_RDONLY | O_CLOEXEC)) < 0)
        status = refuse(errno, path, err);
    close(place);
    return status;
}

enum dn_status dn_path_open_folder(const struct dn_roots *roots, const char *path, int *fd,
                                   const char **name, char *real, struct dn_error *err)
{
    char folder[DN_PATH_MAX + 1], unwanted[DN_PATH_MAX];
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    snprintf(folder, sizeof folder, "%.*s.", (int)(*name - path), path);
    *fd = locate(roots, folder, real ? real : unwanted);
    if (*fd >= 0)
        return DN_OK;
    const int cause = -*fd;
    *fd = -1;
    return refuse(cause, path, err);
}

static enum dn_status parse_pattern(struct dn_pattern *pattern, const char *name,
                                    struct dn_error *err)
{
    if (dn_pattern_parse(pattern, name))
        return DN_OK;
    return dn_fail(err, DN_INVALID_FIELD,
                   "a sequence's name needs one place for the number, as in scan.%%04d.dpx, and "
                   "%.300s has not",
                   name);
}

enum dn_status dn_path_find_sequence(const struct dn_roots *roots, const char *path,
                                     struct dn_pattern *pattern, struct dn_numbers *numbers,
                                     struct dn_error *err)
{
    int folder;
    const char *name;
    if (dn_path_open_folder(roots, path, &folder, &name, NULL, err))
        return err->status;
    enum dn_status status = parse_pattern(pattern, name, err);
    if (!status && !dn_pattern_scan(pattern, folder, numbers))
        status = refuse(errno, path, err);
    else if (!status && !numbers->count)
        status = dn_fail(err, DN_INPUT_NOT_FOUND, "no file matches %.800s", path);
    close(folder);
    return status;
}

bool dn_output_is_sequence(const struct dn_paths *paths)
{
    const char *slash = strrchr(paths->output, '/');
    struct dn_pattern pattern;
    return paths->sequence && dn_pattern_parse(&pattern, slash ? slash + 1 : paths->output);
}

static bool is_pipe(const struct dn_paths *paths, const char *path)
{
    return !paths->roots && !strcmp(path, "-");
}

/* Opens the input, or the first file of a sequence, to learn which file it is. */
static enum dn_status check_input(const struct dn_paths *paths, struct stat *info, int64_t *first,
                                  struct dn_error *err)
{
    if (is_pipe(paths, paths->input))
        return fstat(STDIN_FILENO, info) ? dn_fail_errno(err, errno, "standard input") : DN_OK;
    char path[2 * DN_PATH_MAX];
    snprintf(path, sizeof path, "%s", paths->input);
    if (paths->sequence) {
        struct dn_pattern pattern;
        struct dn_numbers numbers = {0};
        if (dn_path_find_sequence(paths->roots, path, &pattern, &numbers, err))
            return err->status;
        char *slash = strrchr(path, '/');
        dn_pattern_name(&pattern, *first = numbers.first, slash ? slash + 1 : path);
    }
    int fd;
    if (dn_path_open_input(paths->roots, path, &fd, err))
        return err->status;
    fstat(fd, info);
    close(fd);
    return DN_OK;
}

static enum dn_status check_file(const struct dn_paths *paths, const char *path,
                                 const struct stat *input, struct dn_error *err)
{
    char real[DN_PATH_MAX];
    struct stat info;
    if (lstat(path, &info))
        return errno == ENOENT
                   ? DN_OK
                   : dn_fail(err, DN_INVALID_FIELD, "%.800s: %s", paths->output, strerror(errno));
    const int fd = locate(paths->roots, path, real);
    if (fd == -EXDEV)
        return refuse(EXDEV, paths->output, err);
    if (fd >= 0) {
        fstat(fd, &info);
        close(fd);
    }
    if (info.st_dev == input->st_dev && info.st_ino == input->st_ino)
        return dn_fail(err, DN_OUTPUT_IS_INPUT, "%.800s is the input itself", paths->output);
    if (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode))
        return dn_fail(err, DN_INVALID_FIELD, "%.800s is not a regular file", paths->output);
    if (!paths->overwrite)
        return dn_fail(err, DN_OUTPUT_EXISTS, "%.800s exists; set overwrite to replace it",
                       paths->output);
    return DN_OK;
}

static enum dn_status check_sequence(const struct dn_paths *paths, int folder, const char *key,
                                     const struct stat *input, int64_t first, struct dn_error *err)
{
    char path[2 * DN_PATH_MAX];
    snprintf(path, sizeof path, "%s", key);
    char *name = strrchr(path, '/') + 1;
    struct dn_pattern pattern;
    struct dn_numbers numbers;
    dn_pattern_parse(&pattern, name);
    dn_pattern_name(&pattern, first, name);
    if (check_file(paths, path, input, err))
        return err->status;
    if (!paths->overwrite && dn_pattern_scan(&pattern, folder, &numbers) && numbers.count)
        return dn_fail(err, DN_OUTPUT_EXISTS, "files match %.800s; set overwrite to replace them",
                       paths->output);
    return DN_OK;
}

static enum dn_status check_output(const struct dn_paths *paths, const struct stat *input,
                                   int64_t first, char key[DN_PATH_MAX], struct dn_error *err)
{
    int folder;
    const char *name;
    if (dn_path_open_folder(paths->roots, paths->output, &folder, &name, key, err)) {
        if (err->status != DN_INPUT_NOT_FOUND && err->status != DN_INPUT_UNREADABLE)
            return err->status;
        return dn_fail(err, DN_INVALID_FIELD, "cannot use the folder of %.900s", err->message);
    }
    const size_t used = strcmp(key, "/") ? strlen(key) : 0;
    enum dn_status status;
    if (snprintf(key + used, DN_PATH_MAX - used, "/%s", name) >= (int)(DN_PATH_MAX - used))
        status = dn_fail(err, DN_INVALID_FIELD, "the output's path is too long");
    else if (dn_output_is_sequence(paths))
        status = check_sequence(paths, folder, key, input, first, err);
    else
        status = check_file(paths, key, input, err);
    if (!status && faccessat(folder, ".", W_OK, 0))
        status = dn_fail(err, DN_INVALID_FIELD, "cannot write in the folder of %.800s: %s",
                         paths->output, strerror(errno));
    close(folder);
    return status;
}

enum dn_status dn_paths_check(const struct dn_paths *paths, char output_key[DN_PATH_MAX],
                              struct dn_error *err)
{
    struct stat input = {0};
    int64_t first = 0;
    snprintf(output_key, DN_PATH_MAX, "-");
    if (check_input(paths, &input, &first, err))
        return dn_blame(err, "/input");
    if (!is_pipe(paths, paths->output) && check_output(paths, &input, first, output_key, err))
        return dn_blame(err, "/output");
    return DN_OK;
}

/* An input, or an output's subfolder, was there on submission, so its root was not empty then. */
static enum dn_status check_roots(const struct dn_roots *roots, const char *path, bool is_input,
                                  struct dn_error *err)
{
    for (int i = 0; i < roots->count; i++) {
        const char *root = roots->path[i];
        if (!lies_in(root, path))
            continue;
        if (roots->mounted[i] ? !is_mount_point(root) : access(root, F_OK))
            return dn_fail(err, DN_STORAGE_UNAVAILABLE,
                           "the media root %.800s has gone, or is no longer mounted", root);
        const bool was_filled = is_input || strrchr(path, '/') > path + strlen(root);
        if (was_filled && roots->bare[i] && is_bare(root))
            return dn_fail(err, DN_STORAGE_UNAVAILABLE,
                           "the media root %.800s is empty, and may not be mounted yet", root);
    }
    return DN_OK;
}

enum dn_status dn_paths_check_storage(const struct dn_paths *paths, const struct dn_error *cause,
                                      struct dn_error *err)
{
    if (check_roots(paths->roots, paths->input, true, err) ||
        check_roots(paths->roots, paths->output, false, err))
        return err->status;
    /* The mount may have come between the failure and now. */
    char key[DN_PATH_MAX];
    struct dn_error ignored;
    const bool missed = cause->status == DN_INPUT_NOT_FOUND && !strcmp(cause->pointer, "/input");
    if (missed && dn_paths_check(paths, key, &ignored) != DN_INPUT_NOT_FOUND)
        return dn_fail(err, DN_STORAGE_UNAVAILABLE, "%.800s was missing for a moment",
                       paths->input);
    return DN_OK;
}
