/* What the libFuzzer targets share. Each NAME_fuzz.c is one program; NAME.seed starts it off. */
#ifndef DN_TESTS_FUZZ_H
#define DN_TESTS_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first zero byte, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    assert(text);
    return text;
}

/* Cuts text into at most limit lines, and ends the list with NULL. Each line has a block of its
 * own, so that reading past it is seen. */
static inline char **fuzz_lines(const uint8_t *data, size_t size, int limit)
{
    char **lines = calloc((size_t)limit + 1, sizeof *lines);
    char *text = fuzz_text(data, size), *rest = text;
    assert(lines);
    for (int i = 0; i < limit && rest; i++)
        lines[i] = strdup(strsep(&rest, "\n"));
    free(text);
    return lines;
}

static inline void fuzz_free_lines(char **lines)
{
    for (char **line = lines; *line; line++)
        free(*line);
    free(lines);
}

#endif
