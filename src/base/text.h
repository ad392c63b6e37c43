/* Text that grows. Replies are spliced from stored JSON, which is far quicker than parsing it. */
#ifndef DN_BASE_TEXT_H
#define DN_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Starts zeroed. When memory runs out it drops its data and ignores what is added later. */
struct dn_text {
    char *data; /* from malloc, and terminated */
    size_t size, capacity;
    bool failed;
};

void dn_text_add_bytes(struct dn_text *text, const char *bytes, size_t size);

static inline void dn_text_add(struct dn_text *text, const char *string)
{
    dn_text_add_bytes(text, string, strlen(string));
}

void dn_text_clear(struct dn_text *text);

/* Each adds before, such as ",\"id\":", and a JSON value. NULL, or a time of 0, adds null. */
void dn_text_json(struct dn_text *text, const char *before, const char *json);
void dn_text_bool(struct dn_text *text, const char *before, bool value);
void dn_text_int(struct dn_text *text, const char *before, int64_t value);
void dn_text_string(struct dn_text *text, const char *before, const char *utf8);
void dn_text_time(struct dn_text *text, const char *before, int64_t time_ms);

#endif
