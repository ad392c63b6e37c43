/* The handlers for the queue as a whole, the nodes, and the daemon itself. */
#include "http/request.h"
#include "job/json.h"
#include "job/schema.h"

void dn_get_queue(struct dn_request *request)
{
    dn_store_summary(request->site->store, dn_reply_from_store, request);
}

void dn_pause_queue(struct dn_request *request)
{
    dn_store_pause(request->site->store, true, dn_reply_from_store, request);
}

void dn_resume_queue(struct dn_request *request)
{
    dn_store_pause(request->site->store, false, dn_reply_from_store, request);
}

void dn_list_nodes(struct dn_request *request)
{
    dn_store_nodes(request->site->store, dn_reply_from_store, request);
}

void dn_drain_node(struct dn_request *request)
{
    dn_store_drain_node(request->site->store, request->argument, true, dn_reply_from_store,
                        request);
}

void dn_resume_node(struct dn_request *request)
{
    dn_store_drain_node(request->site->store, request->argument, false, dn_reply_from_store,
                        request);
}

void dn_get_info(struct dn_request *request)
{
    const struct dn_daemon *daemon = request->site->daemon;
    const struct dn_roots *roots = &request->site->access.settings->roots;
    json_t *folders = json_array();
    for (int i = 0; i < roots->count; i++)
        json_array_append_new(folders, dn_json_text(roots->path[i]));
    json_t *info =
        json_pack("{s:s, s:o, s:o, s:o, s:o}", "version", DN_VERSION, "node",
                  dn_json_text(dn_daemon_node_name(daemon)), "media_roots", folders, "devices",
                  dn_daemon_devices(daemon), "encoders", dn_daemon_encoders(daemon));
    json_object_update_new(info, dn_job_parameters());
    dn_reply_json(request, info);
}

void dn_get_health(struct dn_request *request)
{
    dn_reply_constant(request, "{\"status\":\"ok\"}\n");
}

void dn_get_readiness(struct dn_request *request)
{
    struct dn_error err;
    if (!dn_daemon_ready(request->site->daemon, &err)) {
        dn_get_health(request);
        return;
    }
    /* Anyone may ask, and the cause may name hosts and devices. It is in the log. */
    dn_fail(&err, err.status, "%s", dn_status_info(err.status)->title);
    dn_reply_error(request, &err);
}

void dn_get_openapi(struct dn_request *request)
{
    struct dn_site *site = request->site;
    if (!site->openapi) {
        json_t *contract = dn_openapi();
        site->openapi = json_dumps(contract, DN_JSON_PRETTY);
        json_decref(contract);
    }
    dn_reply_constant(request, site->openapi);
}
