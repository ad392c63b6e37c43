/* The nodes that share the queue. */
#include <stdlib.h>

#include "store/call.h"
#include "store/lease.h"

#define NODE_COLUMNS                                                                               \
    "name, version, presence, draining, started_at, seen_at, lost_at, devices,"                    \
    " (SELECT COUNT(*) FROM jobs WHERE state = " RUNNING " AND jobs.home = nodes.home)"

static void set_webhook_targets(struct dn_db *db, const struct dn_node_report *node)
{
    dn_db_change(db, "DELETE FROM webhook_targets WHERE home = $1", DN_ARGS(DN_TEXT(node->home)));
    for (const char *url = node->webhook_urls; url && *url; url = strchr(url, '\n') + 1) {
        char *one = strndup(url, strcspn(url, "\n"));
        dn_db_change(db, "INSERT INTO webhook_targets VALUES ($1, $2) ON CONFLICT DO NOTHING",
                     DN_ARGS(DN_TEXT(node->home), DN_TEXT(one)));
        free(one);
    }
}

static void report_node(struct dn_session *session, struct dn_call *request, const void *args)
{
    (void)request;
    struct dn_db *db = &session->db;
    const struct dn_node_report *node = args;
    const int64_t started_at = dn_db_scalar(
        db,
        "INSERT INTO nodes (home, name, version, devices, presence, started_at, seen_at, lost_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, $6, $6 + $7) ON CONFLICT (home) DO UPDATE"
        " SET name = $2, version = $3, devices = $4, presence = $5, seen_at = $6,"
        " lost_at = $6 + $7,"
        " started_at = CASE WHEN $8 = 1 THEN $6 ELSE nodes.started_at END RETURNING started_at",
        DN_ARGS(DN_TEXT(node->home), DN_TEXT(node->name), DN_TEXT(DN_VERSION),
                DN_TEXT(node->devices), DN_INT(node->presence), DN_INT(db->now_ms),
                DN_INT(node->lease_ms), DN_INT(node->first)));
    if (started_at == db->now_ms)
        set_webhook_targets(db, node);
    if (node->first)
        dn_db_change(db, "UPDATE jobs SET lease_until = 0 WHERE state = " RUNNING " AND home = $1",
                     DN_ARGS(DN_TEXT(node->home)));
}

void dn_store_report(struct dn_store *store, const struct dn_node_report *report, dn_reply_fn *done,
                     void *context)
{
    static const struct dn_operation operation = {
        report_node,
        DN_LANE_WRITE,
        sizeof *report,
        {DN_STRING(struct dn_node_report, home), DN_STRING(struct dn_node_report, name),
         DN_STRING(struct dn_node_report, devices), DN_STRING(struct dn_node_report, webhook_urls)},
    };
    dn_store_post(store, &operation, report, done, context);
}

static const char *node_state(struct dn_db *db)
{
    const int64_t presence = dn_db_int(db, 2);
    if (presence == DN_NODE_STOPPED)
        return "stopped";
    if (dn_db_int(db, 6) < db->now_ms)
        return "lost";
    return presence == DN_NODE_LEAVING || dn_db_int(db, 3) ? "draining" : "active";
}

static void write_node(struct dn_db *db, struct dn_text *body)
{
    dn_text_string(body, "{\"name\":", dn_db_text(db, 0));
    dn_text_string(body, ",\"version\":", dn_db_text(db, 1));
    dn_text_string(body, ",\"state\":", node_state(db));
    dn_text_time(body, ",\"started_at\":", dn_db_int(db, 4));
    dn_text_time(body, ",\"seen_at\":", dn_db_int(db, 5));
    dn_text_int(body, ",\"jobs_running\":", dn_db_int(db, 8));
    dn_text_json(body, ",\"devices\":", dn_db_text(db, 7));
    dn_text_add(body, "}");
}

static void list_nodes(struct dn_session *session, struct dn_call *request, const void *args)
{
    (void)args;
    struct dn_db *db = &session->db;
    dn_text_add(&request->body, "{\"nodes\":[");
    bool row =
        dn_db_first(db, "SELECT " NODE_COLUMNS " FROM nodes ORDER BY name, home", DN_NO_ARGS);
    while (row) {
        write_node(db, &request->body);
        row = dn_db_next(db);
        dn_text_add(&request->body, row ? "," : "");
    }
    dn_text_add(&request->body, "]}");
}

void dn_store_nodes(struct dn_store *store, dn_reply_fn *done, void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(list_nodes, DN_LANE_SCAN);
    dn_store_post_target(store, &operation, (struct dn_target){0}, done, context);
}

bool dn_node_name_valid(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    return *name && !name[strspn(name, allowed)];
}

static void drain_node(struct dn_session *session, struct dn_call *request, const void *args)
{
    struct dn_db *db = &session->db;
    const struct dn_target *node = args;
    if (!dn_node_name_valid(node->name) ||
        !dn_db_change(db, "UPDATE nodes SET draining = $2 WHERE name = $1",
                      DN_ARGS(DN_TEXT(node->name), DN_INT(node->number)))) {
        dn_fail(&request->reply.error, DN_NODE_NOT_FOUND, "no node is named \"%.64s\"", node->name);
        return;
    }
    request->events |= 1U << DN_STORE_WORK;
    if (dn_db_first(db, "SELECT " NODE_COLUMNS " FROM nodes WHERE name = $1 ORDER BY seen_at DESC",
                    DN_ARGS(DN_TEXT(node->name))))
        write_node(db, &request->body);
}

void dn_store_drain_node(struct dn_store *store, const char *name, bool draining, dn_reply_fn *done,
                         void *context)
{
    static const struct dn_operation operation = DN_TARGET_OPERATION(drain_node, DN_LANE_WRITE);
    dn_store_post_target(store, &operation, (struct dn_target){.name = name, .number = draining},
                         done, context);
}
