/* The files that an operator writes: the configuration and secrets. */
#ifndef DN_DAEMON_CONFIG_H
#define DN_DAEMON_CONFIG_H

#include "daemon/settings.h"

/* line->name is a row of dn_settings_params. */
typedef enum dn_status dn_config_fn(void *context, const struct dn_flag *line,
                                    struct dn_error *err);

/* Calls apply for each setting, with quotes and comments removed, and with a relative path made to
 * start at the file's folder. A failure's message starts with the file and line. */
enum dn_status dn_config_read(const char *path, dn_config_fn *apply, void *context,
                              struct dn_error *err);

/* The same for text that came from path. */
enum dn_status dn_config_parse(const char *path, const char *text, dn_config_fn *apply,
                               void *context, struct dn_error *err);

/* A text file of at most 1 MiB, less any byte-order mark, for the caller to free; or NULL. */
char *dn_text_file_read(const char *path, struct dn_error *err);

/* A file that holds one word of at least 16 printable characters. No message quotes it. */
enum dn_status dn_secret_read(const char *path, char secret[DN_SECRET_MAX], struct dn_error *err);

#endif
