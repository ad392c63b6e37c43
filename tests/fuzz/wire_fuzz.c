/* The worker protocol: the same messages arrive however the bytes are cut into reads. */
#include "fuzz.h"
#include "worker/wire.h"

static bool add_up(void *context, const struct dn_message *message)
{
    uint64_t *sum = context;
    struct dn_error err;
    *sum = *sum * 31 + strlen(message->type) + strlen(message->tag);
    *sum += dn_problem_from_json(json_object_get(message->json, "error"), &err);
    for (size_t i = 0; i < message->size; i++)
        *sum += (unsigned char)message->data[i];
    return true;
}

static uint64_t feed(const char *bytes, size_t size, size_t step)
{
    struct dn_text pending = {0};
    uint64_t sum = 0;
    bool sound = true;
    for (size_t at = 0; sound && at < size; at += step)
        sound =
            dn_wire_feed(&pending, bytes + at, size - at < step ? size - at : step, add_up, &sum);
    dn_text_clear(&pending);
    return sum * 2 + sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t whole = feed((const char *)data, size, size);
    const uint64_t in_pieces = feed((const char *)data, size, 1 + size % 13);
    assert(whole == in_pieces);
    return 0;
}
