/* Parsing and matching numbered file names. */
#include "base/pattern.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the %d or %0Nd at text, or 0. */
static size_t placeholder_length(const char *text)
{
    if (!strncmp(text, "%d", 2))
        return 2;
    return !strncmp(text, "%0", 2) && isdigit((unsigned char)text[2]) && text[3] == 'd' ? 4 : 0;
}

bool dn_pattern_parse(struct dn_pattern *pattern, const char *name)
{
    int found = 0;
    for (const char *at = name; *at; at++) {
        const size_t length = placeholder_length(at);
        if (!length)
            continue;
        found++;
        pattern->digits = length == 4 ? at[2] - '0' : 0;
        snprintf(pattern->before, sizeof pattern->before, "%.*s", (int)(at - name), name);
        snprintf(pattern->after, sizeof pattern->after, "%s", at + length);
    }
    return found == 1;
}

void dn_pattern_name(const struct dn_pattern *pattern, int64_t number, char name[NAME_MAX + 1])
{
    snprintf(name, NAME_MAX + 1, "%s%0*" PRId64 "%s", pattern->before, pattern->digits, number,
             pattern->after);
}

/* The number in name, or -1 if it is not one of the pattern's. */
static int64_t number_in(const struct dn_pattern *pattern, const char *name)
{
    const size_t start = strlen(pattern->before);
    if (strncmp(name, pattern->before, start) != 0)
        return -1;
    const size_t length = strlen(name) - start, after = strlen(pattern->after);
    if (length <= after || length - after > 12 || !isdigit((unsigned char)name[start]))
        return -1;
    char text[NAME_MAX + 1];
    snprintf(text, sizeof text, "%.*s", (int)(length - after), name + start);
    const int64_t number = strtoll(text, NULL, 10);
    dn_pattern_name(pattern, number, text);
    return strcmp(text, name) ? -1 : number;
}

bool dn_pattern_scan(const struct dn_pattern *pattern, int folder_fd, struct dn_numbers *numbers)
{
    *numbers = (struct dn_numbers){.first = INT64_MAX, .last = -1};
    DIR *folder = fdopendir(openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const int64_t number = number_in(pattern, entry->d_name);
        if (number < 0)
            continue;
        numbers->count++;
        numbers->first = number < numbers->first ? number : numbers->first;
        numbers->last = number > numbers->last ? number : numbers->last;
    }
    closedir(folder);
    return true;
}
