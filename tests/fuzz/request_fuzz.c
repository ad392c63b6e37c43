/* What we read of an HTTP request: a path, and then names and values on alternate lines, which
 * serve as both headers and query. Without the token, nothing gets in. */
#include "fuzz.h"
#include "http/access.h"
#include "http/query.h"
#include "http/routes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct dn_settings settings = {.host_count = 1, .hosts = {"proxy.test"}};
    static const struct dn_access access = {.settings = &settings, .has_token = true};
    struct dn_headers headers = {0};
    struct dn_query query = {0};
    struct dn_error err;
    char argument[DN_ARGUMENT_MAX];
    char **lines = fuzz_lines(data, size, 64);
    for (const struct dn_route *route = dn_routes; route->method; route++)
        dn_route_matches(route, lines[0], argument);
    for (char **pair = lines + 1; pair[0] && pair[1]; pair += 2) {
        int64_t time_ms;
        dn_headers_add(&headers, pair[0], pair[1]);
        dn_query_set(&query, dn_list_query, pair[0], pair[1], &err);
        dn_time_parse(pair[1], &time_ms);
    }
    assert(query.choices < 1U << DN_JOB_STATE_COUNT);
    const enum dn_status status = dn_access_check(&access, &headers, true, false, &err);
    assert(status);
    fuzz_free_lines(lines);
    return 0;
}
