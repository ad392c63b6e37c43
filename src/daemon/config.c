/* Reading the configuration file, through inih, and secrets. */
#include "daemon/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_MAX = 1 << 20,
    LINE_BYTES = 2 * DN_PATH_MAX,
    SECRET_MIN = 16,
    SETTINGS_MAX = 64
};

char *dn_text_file_read(const char *path, struct dn_error *err)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(1, FILE_MAX + 2) : NULL;
    const size_t size = text ? fread(text, 1, FILE_MAX + 1, file) : 0;
    const char *fault = !text || ferror(file)  ? strerror(errno)
                        : size > FILE_MAX      ? "it is larger than 1 MiB"
                        : strlen(text) != size ? "it is not UTF-8 text; UTF-16 is not read"
                                               : NULL;
    if (file)
        fclose(file);
    if (fault || !text) {
        free(text);
        dn_fail(err, DN_INVALID_FIELD, "cannot read %s: %s", path, fault);
        return NULL;
    }
    return strncmp(text, "\xef\xbb\xbf", 3) ? text : memmove(text, text + 3, size - 2);
}

enum dn_status dn_secret_read(const char *path, char secret[DN_SECRET_MAX], struct dn_error *err)
{
    static const char spaces[] = " \t\r\n";
    char *text = dn_text_file_read(path, err);
    if (!text)
        return err->status;
    const char *word = text + strspn(text, spaces);
    size_t length = 0;
    while (isgraph((unsigned char)word[length]))
        length++;
    const bool alone = !word[length + strspn(word + length, spaces)];
    snprintf(secret, DN_SECRET_MAX, "%.*s", (int)length, word);
    free(text);
    if (!alone || length < SECRET_MIN || length >= DN_SECRET_MAX)
        return dn_fail(err, DN_INVALID_FIELD, "%s must hold one word of %d to %d ASCII characters",
                       path, SECRET_MIN, DN_SECRET_MAX - 1);
    return DN_OK;
}

struct reading {
    const char *path, *rest;
    int line;
    int set_on_line[SETTINGS_MAX];
    dn_config_fn *apply;
    void *context;
    struct dn_error *err; /* its status stays DN_OK while the only faults are of syntax */
};

static char *next_line(char *line, int size, void *context)
{
    struct reading *r = context;
    if (!*r->rest)
        return NULL;
    r->line++;
    const size_t length = strcspn(r->rest, "\r\n");
    if (length >= (size_t)size) {
        dn_fail(r->err, DN_INVALID_FIELD, "the line is longer than %d bytes", size - 1);
        return NULL;
    }
    snprintf(line, (size_t)size, "%.*s", (int)length, r->rest);
    r->rest += length;
    r->rest += !strncmp(r->rest, "\r\n", 2) ? 2 : *r->rest != '\0';
    return line;
}

static bool starts_comment(char c)
{
    return c == '#' || c == ';';
}

/* Takes off the quotes and the comment. */
static enum dn_status bare_value(const struct dn_param *param, const char *raw,
                                 char value[LINE_BYTES], struct dn_error *err)
{
    const char *end = raw;
    if (*raw == '"' || *raw == '\'') {
        end = strchr(raw + 1, *raw);
        const char *after = end ? end + 1 + strspn(end + 1, " \t") : NULL;
        if (!after || (*after && !starts_comment(*after)))
            return dn_fail(err, DN_INVALID_FIELD, "%s does not end with its quote", param->name);
        raw++;
    } else {
        while (*end && !(starts_comment(*end) && (end == raw || isblank((unsigned char)end[-1]))))
            end++;
        /* As in "/media/reel #2". */
        if (*end && end[1] && !isblank((unsigned char)end[1]) && param->type == DN_PARAM_TEXT)
            return dn_fail(err, DN_INVALID_FIELD,
                           "the %c in %s may or may not start a comment; quote the value", *end,
                           param->name);
        while (end > raw && isblank((unsigned char)end[-1]))
            end--;
    }
    snprintf(value, LINE_BYTES, "%.*s", (int)(end - raw), raw);
    return DN_OK;
}

static const struct dn_param *find_setting(const char *key)
{
    char name[64];
    snprintf(name, sizeof name, "%s", key);
    for (char *c = name; *c; c++)
        *c = *c == '-' ? '_' : (char)tolower((unsigned char)*c);
    return strcmp(name, "config") ? dn_param_find(dn_settings_params, name) : NULL;
}

static enum dn_status read_setting(struct reading *r, const char *key, const char *raw)
{
    static const char no_break_space[] = "\xc2\xa0";
    if (strstr(key, no_break_space) || (!strchr("\"'", *raw) && strstr(raw, no_break_space)))
        return dn_fail(r->err, DN_INVALID_FIELD,
                       "the line holds a no-break space; use a plain one, or quote the value");
    const struct dn_param *param = find_setting(key);
    /* Only the first word is quoted: a line that lacks its = may hold a password. */
    if (!param)
        return dn_fail(r->err, DN_INVALID_FIELD,
                       "\"%.*s\" is not a setting followed by =", (int)strcspn(key, " \t"), key);
    int *earlier = &r->set_on_line[param - dn_settings_params];
    if (*earlier && !dn_setting_repeats(param->name))
        return dn_fail(r->err, DN_INVALID_FIELD, "%s is already set on line %d", param->name,
                       *earlier);
    *earlier = r->line;

    char value[LINE_BYTES] = "", whole[DN_PATH_MAX + LINE_BYTES];
    if (bare_value(param, raw, value, r->err))
        return r->err->status;
    const bool relative = dn_setting_is_path(param->name) && *value && *value != '/';
    if (relative && (*value == '~' || *value == '$'))
        return dn_fail(r->err, DN_INVALID_FIELD, "%c is not expanded here; write %s in full",
                       *value, param->name);
    const char *slash = relative ? strrchr(r->path, '/') : NULL;
    snprintf(whole, sizeof whole, "%.*s%s", slash ? (int)(slash + 1 - r->path) : 0, r->path, value);
    return r->apply(r->context, &(struct dn_flag){param->name, whole}, r->err);
}

static int on_setting(void *context, const char *section, const char *key, const char *raw)
{
    (void)section;
    return read_setting(context, key, raw) == DN_OK;
}

enum dn_status dn_config_parse(const char *path, const char *text, dn_config_fn *apply,
                               void *context, struct dn_error *err)
{
    ini_max_line = LINE_BYTES;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    struct reading r = {.path = path, .rest = text, .apply = apply, .context = context, .err = err};
    err->status = DN_OK;
    if (ini_parse_stream(next_line, &r, on_setting, &r) && !err->status)
        dn_fail(err, DN_INVALID_FIELD, "write name = value, or start a comment with #");
    return err->status ? dn_fail(err, err->status, "%s line %d: %s", path, r.line, err->message)
                       : DN_OK;
}

enum dn_status dn_config_read(const char *path, dn_config_fn *apply, void *context,
                              struct dn_error *err)
{
    char *text = dn_text_file_read(path, err);
    if (!text)
        return err->status;
    const enum dn_status status = dn_config_parse(path, text, apply, context, err);
    free(text);
    return status;
}
