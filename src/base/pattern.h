/* The file names of a numbered sequence, such as scan.%04d.dpx. */
#ifndef DN_BASE_PATTERN_H
#define DN_BASE_PATTERN_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct dn_pattern {
    char before[NAME_MAX + 1], after[NAME_MAX + 1];
    int digits; /* the least number; 0 for %d */
};

/* The numbers that a folder holds files for. */
struct dn_numbers {
    int64_t count, first, last;
};

/* False unless name holds exactly one %d or %0Nd. Any other percent sign is itself. */
bool dn_pattern_parse(struct dn_pattern *pattern, const char *name);

void dn_pattern_name(const struct dn_pattern *pattern, int64_t number, char name[NAME_MAX + 1]);

/* False, with errno set, if the folder cannot be listed. */
bool dn_pattern_scan(const struct dn_pattern *pattern, int folder_fd, struct dn_numbers *numbers);

#endif
