/* The framing of messages. */
#include "worker/wire.h"

#include <stdlib.h>

struct header {
    uint32_t json_size, data_size;
};

bool dn_wire_pack(struct dn_text *out, json_t *json, const void *data, size_t size)
{
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    const bool fits = text && strlen(text) <= DN_WIRE_JSON_MAX && size <= DN_WIRE_DATA_MAX;
    if (fits) {
        const struct header header = {(uint32_t)strlen(text), (uint32_t)size};
        dn_text_add_bytes(out, (const char *)&header, sizeof header);
        dn_text_add(out, text);
        dn_text_add_bytes(out, data ? data : "", size);
    }
    free(text);
    return fits && !out->failed;
}

static bool hand_over(const struct header *header, const char *body, dn_message_fn *receive,
                      void *context)
{
    json_t *json = json_loadb(body, header->json_size, 0, NULL);
    const struct dn_message message = {dn_member_text(json, "type"), dn_member_text(json, "tag"),
                                       json, body + header->json_size, header->data_size};
    const bool understood = *message.type && receive(context, &message);
    json_decref(json);
    return understood;
}

bool dn_wire_feed(struct dn_text *pending, const char *bytes, size_t size, dn_message_fn *receive,
                  void *context)
{
    dn_text_add_bytes(pending, bytes, size);
    if (pending->failed)
        return false;
    size_t used = 0;
    for (struct header header; pending->size - used >= sizeof header;) {
        memcpy(&header, pending->data + used, sizeof header);
        if (header.json_size > DN_WIRE_JSON_MAX || header.data_size > DN_WIRE_DATA_MAX)
            return false;
        const size_t whole = sizeof header + header.json_size + header.data_size;
        if (pending->size - used < whole)
            break;
        if (!hand_over(&header, pending->data + used + sizeof header, receive, context))
            return false;
        used += whole;
    }
    pending->size -= used;
    if (!pending->size)
        dn_text_clear(pending);
    else if (used)
        memmove(pending->data, pending->data + used, pending->size);
    return true;
}
