/* Calls to a daemon, through libcurl. */
#include "cli/client.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/bar.h"
#include "daemon/config.h"
#include "job/json.h"

enum {
    PATIENCE_SECONDS = 300,
    CALL_SECONDS = 120,
    POLL_US = 200000
};

static const char *or_environment(const char *value, const char *variable, const char *otherwise)
{
    const char *inherited = getenv(variable);
    return *value ? value : inherited && *inherited ? inherited : otherwise;
}

enum dn_status dn_client_add_header(struct dn_client *client, const char *name, const char *value,
                                    struct dn_error *err)
{
    if (strpbrk(value, "\r\n"))
        return dn_fail(err, DN_INVALID_FIELD, "%s may not hold a line break", name);
    char line[2 * DN_SECRET_MAX];
    snprintf(line, sizeof line, "%s: %s", name, value);
    struct curl_slist *longer = curl_slist_append(client->headers, line);
    if (!longer)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for a header");
    client->headers = longer;
    return DN_OK;
}

enum dn_status dn_client_open(struct dn_client *client, const struct dn_client_options *options,
                              struct dn_error *err)
{
    *client = (struct dn_client){
        .options = options,
        .url = or_environment(options->url, "DENOISED_URL", "http://" DN_DEFAULT_LISTEN),
        .curl = curl_easy_init(),
    };
    if (!client->curl)
        return dn_fail(err, DN_OUT_OF_MEMORY, "libcurl did not start");
    /* A proxy named in the environment would be handed the token. */
    curl_easy_setopt(client->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, (long)CALL_SECONDS);
    curl_easy_setopt(client->curl, CURLOPT_CONNECTTIMEOUT, 10L);
    if (*options->ca_file)
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, options->ca_file);
    const char *token_file = or_environment(options->token_file, "DENOISED_TOKEN_FILE", NULL);
    char bearer[sizeof "Bearer " + DN_SECRET_MAX] = "Bearer ";
    if (token_file && (dn_secret_read(token_file, bearer + strlen(bearer), err) ||
                       dn_client_add_header(client, "Authorization", bearer, err)))
        return err->status;
    return dn_client_add_header(client, "Content-Type", "application/json", err);
}

void dn_client_close(struct dn_client *client)
{
    json_decref(client->reply);
    curl_slist_free_all(client->headers);
    curl_easy_cleanup(client->curl);
}

static enum dn_status judge_reply(struct dn_client *client, CURLcode code, struct dn_error *err)
{
    long status = 0, sent = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    client->reached |= status || (sent && code == CURLE_OPERATION_TIMEDOUT);
    if (code)
        return dn_fail(err, DN_UNREACHABLE, "%s: %s", client->url, curl_easy_strerror(code));
    if (status / 100 == 2 && json_is_object(client->reply))
        return DN_OK;
    if (status == 401)
        return dn_fail(err, DN_UNAUTHORIZED, "give the daemon's token with --token-file");
    if (json_object_get(client->reply, "code"))
        return dn_problem_from_json(client->reply, err);
    return dn_fail(err, status >= 502 ? DN_UNREACHABLE : DN_BAD_REQUEST,
                   "%s answered with HTTP %ld, and not as denoised does", client->url, status);
}

static enum dn_status call_once(struct dn_client *client, struct dn_error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *sink = open_memstream(&text, &size);
    if (!sink)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the reply");
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, sink);
    const CURLcode code = curl_easy_perform(client->curl);
    fclose(sink);
    json_decref(client->reply);
    client->reply = json_loadb(text, size, 0, NULL);
    free(text);
    return judge_reply(client, code, err);
}

enum dn_status dn_client_call(struct dn_client *client, const char *path, const char *body,
                              struct dn_error *err)
{
    char url[2048];
    const int length = (int)strlen(client->url);
    snprintf(url, sizeof url, "%.*s%s", length - (client->url[length - 1] == '/'), client->url,
             path);
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, client->headers);
    if (body)
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    const double deadline = dn_clock_seconds() + PATIENCE_SECONDS;
    for (bool told = false; call_once(client, err); told = true) {
        if (!client->reached || dn_status_info(err->status)->http_status != 503 ||
            dn_clock_seconds() > deadline)
            return err->status;
        dn_bar_clear();
        if (!told)
            fprintf(stderr, "denoised: %s; trying again\n", dn_status_info(err->status)->code);
        usleep(POLL_US);
    }
    return DN_OK;
}

enum dn_status dn_client_call_job(struct dn_client *client, const char *id, const char *action,
                                  const char *body, struct dn_error *err)
{
    if (!*id || strlen(id) > 64 || id[strspn(id, "0123456789abcdefABCDEF-")])
        return dn_fail(err, DN_JOB_NOT_FOUND, "\"%.100s\" is not a job's id", id);
    char path[128];
    snprintf(path, sizeof path, "/v1/jobs/%s%s", id, action);
    return dn_client_call(client, path, body, err);
}

static double number_of(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void draw(const json_t *job)
{
    const json_t *progress = json_object_get(job, "progress");
    const char *phase = dn_member_text(progress, "phase");
    dn_bar_draw(&(struct dn_progress){
        .phase = *phase ? phase : dn_member_text(job, "state"),
        .percent = number_of(progress, "percent"),
        .fps = number_of(progress, "fps"),
        .eta_seconds = number_of(progress, "eta_seconds"),
        .frames_done = json_integer_value(json_object_get(progress, "frames_done")),
    });
}

enum dn_status dn_client_wait(struct dn_client *client, struct dn_error *err)
{
    enum dn_status status = DN_OK;
    while (!status && !*dn_member_text(client->reply, "finished_at")) {
        draw(client->reply);
        usleep(POLL_US);
        status = dn_client_call_job(client, dn_member_text(client->reply, "id"), "", NULL, err);
    }
    dn_bar_clear();
    return status;
}

enum dn_status dn_job_verdict(const json_t *job, struct dn_error *err)
{
    if (!strcmp(dn_member_text(job, "state"), "canceled"))
        return dn_fail(err, DN_CANCELED, "the job was canceled");
    const json_t *problem = json_object_get(job, "error");
    return json_is_object(problem) ? dn_problem_from_json(problem, err) : DN_OK;
}
