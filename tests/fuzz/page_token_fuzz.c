/* A list's page_token: one that is accepted keeps the list's order, and is just a time and an id.
 */
#include "fuzz.h"
#include "store/job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *token = fuzz_text(data, size);
    const char *id;
    int64_t time_ms = -1;
    if (dn_page_token_read(token, &time_ms, &id))
        assert(time_ms == -1 && id == token && strlen(id) == DN_JOB_ID_SIZE - 1);
    time_ms = 0;
    if (dn_page_token_read(token, &time_ms, &id)) {
        char *end;
        const long long written = strtoll(token, &end, 10);
        assert(time_ms >= 0 && time_ms == written && time_ms < INT64_MAX);
        assert(*end == '_' && id == end + 1 && strlen(id) == DN_JOB_ID_SIZE - 1);
    }
    free(token);
    return 0;
}
