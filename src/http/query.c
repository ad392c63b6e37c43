/* The query parameters' tables, and the reading of their values. */
#include "http/query.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "job/json.h"

/* A text's min of 1 refuses "", which would otherwise turn its filter off. */
const struct dn_param dn_submit_query[] = {
    DN_PARAM(struct dn_query, dry_run,
             .help = "Probes the input and returns the plan or the refusal; queues nothing"),
    {0},
};

const struct dn_param dn_list_query[] = {
    DN_PARAM(struct dn_query, state, .choices = dn_job_states,
             .help = "Only jobs in these states; repeat it, or use commas"),
    DN_PARAM(struct dn_query, external_id, .min = 1, .help = "Only jobs with this external_id"),
    DN_PARAM(struct dn_query, updated_after, .min = 1,
             .help = "Only jobs changed after this RFC 3339 time, least recently changed first"),
    DN_PARAM(struct dn_query, page_size, .def = 100, .min = 1, .max = DN_PAGE_SIZE_MAX,
             .help = "The most jobs in one reply"),
    DN_PARAM(struct dn_query, page_token, .help = "The previous reply's next_page_token"),
    {0},
};

static enum dn_status add_choices(struct dn_query *query, const struct dn_param *param,
                                  const char *list, struct dn_error *err)
{
    do {
        char item[64];
        const size_t length = strcspn(list, ",");
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (dn_param_set_text(param, query, item, err))
            return err->status;
        query->choices |= 1U << (unsigned)dn_param_number(param, query);
        list += length;
    } while (*list++);
    return DN_OK;
}

enum dn_status dn_query_set(struct dn_query *query, const struct dn_param *table, const char *name,
                            const char *value, struct dn_error *err)
{
    const struct dn_param *param = table ? dn_param_find(table, name) : NULL;
    if (!param)
        return dn_fail(err, DN_INVALID_FIELD, "\"%.100s\" is not a query parameter here", name);
    value = value ? value : param->type == DN_PARAM_BOOL ? "true" : "";
    if (param->type == DN_PARAM_CHOICE)
        return add_choices(query, param, value, err);
    const unsigned bit = 1U << (param - table);
    if (query->given & bit)
        return dn_fail(err, DN_INVALID_FIELD, "%s is given twice", name);
    query->given |= bit;
    if (!dn_is_utf8(value) || (!*value && param->min > 0))
        return dn_fail(err, DN_INVALID_FIELD, "%s is %s", name, *value ? "not UTF-8" : "empty");
    return dn_param_set_text(param, query, value, err);
}

bool dn_time_parse(const char *text, int64_t *time_ms)
{
    struct tm fields = {0};
    text = strptime(text, "%Y-%m-%d", &fields);
    if (!text || !*text || !strchr("Tt ", *text) || !(text = strptime(text + 1, "%T", &fields)))
        return false;
    int64_t fraction_ms = 0;
    if (*text == '.')
        for (int scale = 100; isdigit((unsigned char)*++text); scale /= 10)
            fraction_ms += (*text - '0') * scale;
    /* In a URL, a plus sign that was not escaped arrives as a space. */
    char zone[8];
    if (!*text || strlen(text) >= sizeof zone)
        return false;
    snprintf(zone, sizeof zone, "%c%s", *text == ' ' ? '+' : toupper((unsigned char)*text),
             text + 1);
    const char *end = strptime(zone, "%z", &fields);
    const int64_t offset = fields.tm_gmtoff;
    const int day = fields.tm_mday;
    const bool leap_second = fields.tm_sec >= 60;
    *time_ms = ((int64_t)timegm(&fields) - offset) * 1000 + fraction_ms;
    return end && !*end && (fields.tm_mday == day || leap_second);
}
