/* The life of an output: written under a hidden name, then renamed into place or removed. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

struct place {
    int folder;
    const char *name;
    char temporary[NAME_MAX + 1];
};

static enum dn_status open_place(struct place *place, const struct dn_paths *paths,
                                 struct dn_error *err)
{
    snprintf(place->temporary, sizeof place->temporary, ".denoised-%s.part", paths->tag);
    if (dn_path_open_folder(paths->roots, paths->output, &place->folder, &place->name, NULL, err) &&
        err->status != DN_PATH_NOT_ALLOWED)
        dn_fail(err, DN_IO_ERROR, "cannot use the folder of %.900s", err->message);
    return place->folder < 0 ? err->status : DN_OK;
}

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static const char *next_file(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

enum dn_status dn_output_create(const struct dn_paths *paths, int *fd, struct dn_error *err)
{
    struct place place;
    *fd = -1;
    if (open_place(&place, paths, err))
        return err->status;
    if (!dn_output_is_sequence(paths))
        *fd = openat(place.folder, place.temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    else if (!mkdirat(place.folder, place.temporary, 0777))
        *fd = open_folder(place.folder, place.temporary);
    const int cause = errno;
    close(place.folder);
    return *fd < 0 ? dn_fail_errno(err, cause, "cannot write beside %.800s", paths->output) : DN_OK;
}

/* Returns an errno value. */
static int move(int from_folder, const char *from, int to_folder, const char *to, bool overwrite)
{
    if (!renameat2(from_folder, from, to_folder, to, overwrite ? 0 : RENAME_NOREPLACE))
        return 0;
    if (overwrite || (errno != EINVAL && errno != EEXIST))
        return errno;
    /* NFS has no RENAME_NOREPLACE, but a link never replaces either. A crash may have left one. */
    struct stat source, target;
    if (!linkat(from_folder, from, to_folder, to, 0) ||
        (!fstatat(from_folder, from, &source, 0) && !fstatat(to_folder, to, &target, 0) &&
         source.st_ino == target.st_ino))
        return unlinkat(from_folder, from, 0) ? errno : 0;
    if (!fstatat(to_folder, to, &target, AT_SYMLINK_NOFOLLOW))
        return EEXIST;
    return renameat(from_folder, from, to_folder, to) ? errno : 0; /* a mount with neither */
}

static int publish_file(const struct place *place, bool overwrite)
{
    return move(place->folder, place->temporary, place->folder, place->name, overwrite);
}

static int publish_sequence(const struct place *place, bool overwrite)
{
    const int fd = open_folder(place->folder, place->temporary);
    DIR *files = fd < 0 ? NULL : fdopendir(fd);
    if (!files)
        return errno;
    int cause = 0;
    for (const char *name; !cause && (name = next_file(files));)
        cause = move(dirfd(files), name, place->folder, name, overwrite);
    closedir(files);
    if (!cause)
        unlinkat(place->folder, place->temporary, AT_REMOVEDIR);
    return cause;
}

static bool output_exists(const struct place *place, bool sequence)
{
    struct dn_pattern pattern;
    struct dn_numbers numbers;
    if (!sequence)
        return !faccessat(place->folder, place->name, F_OK, 0);
    return dn_pattern_parse(&pattern, place->name) &&
           dn_pattern_scan(&pattern, place->folder, &numbers) && numbers.count;
}

static int sync_folder(int folder)
{
    const int fd = open_folder(folder, ".");
    if (fd < 0)
        return errno == EACCES ? 0 : errno; /* a drop box, which can be written but not read */
    const int cause = fsync(fd) && errno != EINVAL ? errno : 0;
    close(fd);
    return cause;
}

static enum dn_status publish(const struct dn_paths *paths, bool resumed, struct dn_error *err)
{
    struct place place;
    if (!paths->roots && !strcmp(paths->output, "-"))
        return DN_OK;
    if (open_place(&place, paths, err))
        return err->status;
    int cause =
        (dn_output_is_sequence(paths) ? publish_sequence : publish_file)(&place, paths->overwrite);
    if (cause == ENOENT && resumed && output_exists(&place, dn_output_is_sequence(paths)))
        cause = 0;
    if (!cause)
        cause = sync_folder(place.folder);
    close(place.folder);
    if (cause == ENOENT)
        return dn_fail(err, DN_IO_ERROR,
                       "the temporary file of %.800s was removed while the job ran", paths->output);
    if (cause == EEXIST)
        return dn_fail(err, DN_OUTPUT_EXISTS, "%.800s appeared while the job ran", paths->output);
    return cause ? dn_fail_errno(err, cause, "cannot put %.800s in place", paths->output) : DN_OK;
}

enum dn_status dn_output_publish(const struct dn_paths *paths, struct dn_error *err)
{
    return publish(paths, false, err);
}

enum dn_status dn_output_resume(const struct dn_paths *paths, struct dn_error *err)
{
    return publish(paths, true, err);
}

void dn_output_discard(const struct dn_paths *paths)
{
    struct place place;
    struct dn_error ignored;
    if (open_place(&place, paths, &ignored))
        return;
    DIR *files =
        dn_output_is_sequence(paths) ? fdopendir(open_folder(place.folder, place.temporary)) : NULL;
    if (files) {
        for (const char *name; (name = next_file(files));)
            unlinkat(dirfd(files), name, 0);
        closedir(files);
    }
    unlinkat(place.folder, place.temporary, files ? AT_REMOVEDIR : 0);
    close(place.folder);
}
