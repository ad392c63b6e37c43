/* What the front-end counts for /metrics. */
#ifndef DN_HTTP_METRICS_H
#define DN_HTTP_METRICS_H

#include "http/routes.h"

enum {
    DN_LATENCY_BUCKETS = 7
};

struct dn_traffic {
    struct dn_route_traffic {
        int64_t count;
        int64_t within[DN_LATENCY_BUCKETS];
        double seconds;
    } routes[DN_MAX_ROUTES];
    int64_t refusals[DN_STATUS_COUNT];
    int connections;
};

void dn_traffic_count(struct dn_traffic *traffic, const struct dn_route *route, double seconds);

#endif
