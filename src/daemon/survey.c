/* What a node has to work with: a child finds its encoders and GPUs, and the settings pick. */
#include <stdio.h>

#include "daemon/node.h"
#include "job/json.h"

enum {
    SURVEY_LIMIT_MS = 60000
};

struct survey {
    struct dn_child *child;
    json_t *hello;
    bool over;
};

static bool receive_survey(void *context, const struct dn_message *message)
{
    struct survey *survey = context;
    if (survey->over || !json_is_array(json_object_get(message->json, "encoders")))
        return false;
    survey->hello = json_incref(message->json);
    survey->over = true;
    return true;
}

static void on_survey_ended(void *context, const char *how)
{
    struct survey *survey = context;
    if (!survey->over)
        dn_log(DN_LOG_ERROR, NULL, "the process that looked for devices %s", how);
    survey->child = NULL;
    survey->over = true;
}

static void on_survey_late(uv_timer_t *timer)
{
    dn_log(DN_LOG_ERROR, NULL, "the process that looks for devices does not answer");
    ((struct survey *)timer->data)->over = true;
    uv_stop(timer->loop);
}

/* Returns the number of GPUs, or -1 if the child failed. */
static int run_survey(struct dn_daemon *daemon)
{
    struct survey survey = {0};
    struct dn_worker_options options = {.survey = true};
    snprintf(options.device, sizeof options.device, "%s",
             strcmp(daemon->settings->device, "auto") ? "none" : "auto");
    struct dn_error error;
    if (dn_child_start(&survey.child, &daemon->children, &options,
                       (struct dn_child_owner){receive_survey, on_survey_ended, &survey}, &error))
        dn_log(DN_LOG_ERROR, NULL, "%s", error.message);
    daemon->timer.data = &survey;
    uv_update_time(daemon->loop);
    uv_timer_start(&daemon->timer, on_survey_late, SURVEY_LIMIT_MS, 0);
    while (survey.child && !survey.over)
        uv_run(daemon->loop, UV_RUN_ONCE);
    uv_timer_stop(&daemon->timer);
    daemon->timer.data = daemon;
    if (survey.child)
        dn_child_release(survey.child, !survey.hello);
    daemon->encoders =
        survey.hello ? json_incref(json_object_get(survey.hello, "encoders")) : json_array();
    const int gpus = survey.hello ? (int)dn_member_int(survey.hello, "gpus") : -1;
    json_decref(survey.hello);
    return gpus;
}

static enum dn_status add_station(struct dn_daemon *daemon, const char *name, struct dn_error *err)
{
    if (!strcmp(name, "cuda"))
        name = "cuda:0";
    const char *number = strncmp(name, "cuda:", 5) ? "" : name + 5;
    const size_t digits = strspn(number, "0123456789");
    if (strcmp(name, "cpu") != 0 && (!digits || digits > 2 || number[digits]))
        return dn_fail(err, DN_INVALID_FIELD,
                       "device names \"%.100s\"; use auto, none, or a list of cpu and cuda:N",
                       name);
    for (int i = 0; i < daemon->station_count; i++) {
        if (!strcmp(daemon->stations[i].name, name))
            return dn_fail(err, DN_INVALID_FIELD, "device names %s twice", name);
    }
    if (daemon->station_count == DN_MAX_DEVICES)
        return dn_fail(err, DN_INVALID_FIELD, "device names more than %d", DN_MAX_DEVICES);
    struct dn_station *station = &daemon->stations[daemon->station_count++];
    station->daemon = daemon;
    snprintf(station->name, sizeof station->name, "%s", name);
    return DN_OK;
}

static enum dn_status add_found(struct dn_daemon *daemon, int found, struct dn_error *err)
{
    int gpus = dn_state_most_gpus(&daemon->state, found);
    if (found < 0 && !gpus)
        gpus = DN_HAVE_CUDA; /* a survey that fails has most likely met a GPU that is unwell */
    if (found >= 0 && gpus > found)
        dn_log(DN_LOG_ERROR, NULL,
               "CUDA finds %d of the %d GPUs that this machine had; if that is meant, name the "
               "devices to use, or remove %s/gpus",
               found, gpus, daemon->state.path);
    if (!gpus)
        dn_log(DN_LOG_WARNING, NULL, "%s, so jobs run on the CPU",
               DN_HAVE_CUDA ? "CUDA finds no GPU" : "this build has no CUDA");
    for (int i = 0; i < gpus; i++) {
        char name[16];
        snprintf(name, sizeof name, "cuda:%d", i);
        if (add_station(daemon, name, err))
            return err->status;
    }
    return gpus ? DN_OK : add_station(daemon, "cpu", err);
}

static enum dn_status add_named(struct dn_daemon *daemon, struct dn_error *err)
{
    char names[sizeof daemon->settings->device], *rest;
    memcpy(names, daemon->settings->device, sizeof names);
    for (const char *name = strtok_r(names, ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        if (add_station(daemon, name, err))
            return err->status;
    }
    return daemon->station_count ? DN_OK : add_station(daemon, daemon->settings->device, err);
}

enum dn_status dn_survey(struct dn_daemon *daemon, struct dn_error *err)
{
    const int gpus = run_survey(daemon);
    const char *choice = daemon->settings->device;
    if (!strcmp(choice, "none"))
        return DN_OK;
    return strcmp(choice, "auto") ? add_named(daemon, err) : add_found(daemon, gpus, err);
}
