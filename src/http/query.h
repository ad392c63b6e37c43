/* The parameters after a URL's question mark. */
#ifndef DN_HTTP_QUERY_H
#define DN_HTTP_QUERY_H

#include "base/param.h"
#include "store/store.h"

/* Every route's parameters. Its own table says which it takes. */
struct dn_query {
    bool dry_run;
    enum dn_job_state state;
    char external_id[256], updated_after[64], page_token[128];
    int page_size;
    unsigned choices; /* a bit for each value of the table's choice, which alone may repeat */
    unsigned given;   /* a bit for each row */
};

extern const struct dn_param dn_submit_query[], dn_list_query[];

/* value is NULL for a name that stands alone. Fails with DN_INVALID_FIELD. */
enum dn_status dn_query_set(struct dn_query *query, const struct dn_param *table, const char *name,
                            const char *value, struct dn_error *err);

/* Reads RFC 3339, such as 2030-01-31T12:00:00.5+01:00, as milliseconds since 1970. */
bool dn_time_parse(const char *text, int64_t *time_ms);

#endif
