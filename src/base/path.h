/* Files named by jobs: confinement to the media roots, and outputs that are whole or absent. */
#ifndef DN_BASE_PATH_H
#define DN_BASE_PATH_H

#include <stdbool.h>

#include "base/error.h"
#include "base/param.h"
#include "base/pattern.h"

enum {
    DN_MAX_ROOTS = 32
};

/* The folders that jobs may touch. Wherever roots is NULL, any path is allowed. */
struct dn_roots {
    int count;
    char *path[DN_MAX_ROOTS];   /* absolute, with links resolved */
    bool mounted[DN_MAX_ROOTS]; /* it was a mount point when it was added */
    bool bare[DN_MAX_ROOTS];    /* or was empty, as one is before its mount */
};

enum dn_status dn_roots_add(struct dn_roots *roots, const char *folder, struct dn_error *err);
void dn_roots_free(struct dn_roots *roots);

/* Where a job reads and writes. A relative path starts at the first root. */
struct dn_paths {
    const struct dn_roots *roots;
    const char *input, *output;
    bool overwrite;
    bool sequence;   /* the input is a numbered pattern, and the output may be */
    const char *tag; /* names one attempt's hidden temporary file; letters, digits and '-' */
};

bool dn_output_is_sequence(const struct dn_paths *paths);

/* The checks that need no decoder, made on submission and again when the job starts. Writes the
 * one spelling that all names of this output share. Sets err->pointer. */
enum dn_status dn_paths_check(const struct dn_paths *paths, char output_key[DN_PATH_MAX],
                              struct dn_error *err);

/* For a job that has failed with cause: DN_STORAGE_UNAVAILABLE if the fault lies with a root that
 * has gone or is not mounted, and not with the job. */
enum dn_status dn_paths_check_storage(const struct dn_paths *paths, const struct dn_error *cause,
                                      struct dn_error *err);

/* Opens a regular file for reading, checking the roots at the moment of opening. */
enum dn_status dn_path_open_input(const struct dn_roots *roots, const char *path, int *fd,
                                  struct dn_error *err);

/* Opens the folder that holds path, for the *at calls, and points name at the last part of path.
 * real, unless NULL, gets the folder's absolute path with links resolved. */
enum dn_status dn_path_open_folder(const struct dn_roots *roots, const char *path, int *fd,
                                   const char **name, char *real, struct dn_error *err);

/* Finds the files of a numbered input. There is at least one, but there may be gaps. */
enum dn_status dn_path_find_sequence(const struct dn_roots *roots, const char *path,
                                     struct dn_pattern *pattern, struct dn_numbers *numbers,
                                     struct dn_error *err);

/* Creates the attempt's temporary beside the output: a file open for reading and writing or, for
 * a sequence, a folder in which to write the files under their final names. */
enum dn_status dn_output_create(const struct dn_paths *paths, int *fd, struct dn_error *err);

/* Renames the attempt's finished temporary into place and syncs the folder. */
enum dn_status dn_output_publish(const struct dn_paths *paths, struct dn_error *err);

/* The same after a crash, which may have come after the rename: with no temporary left and the
 * output present, it succeeds. */
enum dn_status dn_output_resume(const struct dn_paths *paths, struct dn_error *err);

/* Removes the attempt's temporary, if there is one. */
void dn_output_discard(const struct dn_paths *paths);

#endif
