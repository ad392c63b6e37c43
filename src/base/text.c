/* Text that grows, and JSON values added to it. */
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

void dn_text_clear(struct dn_text *text)
{
    free(text->data);
    *text = (struct dn_text){0};
}

void dn_text_add_bytes(struct dn_text *text, const char *bytes, size_t size)
{
    if (text->failed)
        return;
    if (!text->data || text->size + size >= text->capacity) {
        const size_t capacity = text->size * 2 + size + 2048;
        char *grown = realloc(text->data, capacity);
        if (!grown) {
            dn_text_clear(text);
            text->failed = true;
            return;
        }
        text->data = grown;
        text->capacity = capacity;
    }
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void dn_text_json(struct dn_text *text, const char *before, const char *json)
{
    dn_text_add(text, before);
    dn_text_add(text, json ? json : "null");
}

void dn_text_bool(struct dn_text *text, const char *before, bool value)
{
    dn_text_json(text, before, value ? "true" : "false");
}

void dn_text_int(struct dn_text *text, const char *before, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)value);
    dn_text_json(text, before, digits);
}

void dn_text_string(struct dn_text *text, const char *before, const char *utf8)
{
    dn_text_json(text, before, utf8 ? "\"" : NULL);
    while (utf8) {
        size_t plain = 0;
        while ((unsigned char)utf8[plain] >= ' ' && utf8[plain] != '"' && utf8[plain] != '\\')
            plain++;
        dn_text_add_bytes(text, utf8, plain);
        char last[8] = "\"";
        if (utf8[plain])
            snprintf(last, sizeof last, "\\u%04x", (unsigned char)utf8[plain]);
        dn_text_add(text, last);
        utf8 = utf8[plain] ? utf8 + plain + 1 : NULL;
    }
}

void dn_text_time(struct dn_text *text, const char *before, int64_t time_ms)
{
    char time[DN_TIME_SIZE];
    dn_text_string(text, before, time_ms ? dn_time_format(time, time_ms) : NULL);
}
