/* Telling valid UTF-8 from the bytes that file names and tags may hold. */
#ifndef DN_BASE_UTF8_H
#define DN_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* The length in bytes of the valid character that starts text, or 0. */
size_t dn_utf8_length(const char *text);

bool dn_is_utf8(const char *text);

#endif
