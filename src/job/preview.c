/* From a client's request for a preview to what the queue stores, and back. */
#include "job/preview.h"

#include <unistd.h>

#include "job/json.h"

const struct dn_param dn_preview_params[] = {
    DN_PARAM(struct dn_spec, input, .required = true, .help = "The file to take a frame from"),
    {"time", DN_PARAM_REAL, offsetof(struct dn_spec, start), sizeof(double), .max = 1e7,
     .help = "The frame's time, in seconds from the start"},
    DN_PARAM(struct dn_spec, sequence,
             .help = "The input is a numbered pattern, such as scan.%04d.dpx"),
    {0},
};

enum dn_status dn_preview_from_json(struct dn_spec *spec, const json_t *request,
                                    struct dn_error *err)
{
    if (!json_is_object(request))
        return dn_fail(err, DN_INVALID_FIELD, "a preview is a JSON object with input and time");
    json_t *own = json_copy((json_t *)request);
    json_object_del(own, "denoise");
    const bool failed = dn_spec_from_denoise(spec, json_object_get(request, "denoise"), err) ||
                        dn_params_from_json(dn_preview_params, spec, own, "", err);
    json_decref(own);
    if (failed)
        return err->status;
    if (*spec->input)
        return dn_spec_check(spec, err);
    dn_fail(err, DN_INVALID_FIELD, "input is required");
    return dn_error_point(err, "", "input");
}

static enum dn_status check_input(const struct dn_spec *spec, const struct dn_roots *roots,
                                  struct dn_error *err)
{
    if (spec->sequence) {
        struct dn_pattern pattern;
        struct dn_numbers numbers;
        return dn_path_find_sequence(roots, spec->input, &pattern, &numbers, err);
    }
    int fd;
    if (dn_path_open_input(roots, spec->input, &fd, err))
        return err->status;
    close(fd);
    return DN_OK;
}

enum dn_status dn_intake_preview(struct dn_intake *intake, json_t *body,
                                 const struct dn_roots *roots, struct dn_error *err)
{
    struct dn_spec spec;
    if (dn_preview_from_json(&spec, body, err) || dn_spec_anchor(&spec, roots->path[0], err))
        return err->status;
    json_t *job = dn_spec_to_json(&spec);
    json_t *request = dn_params_to_json(dn_preview_params, &spec, json_object());
    json_object_set(request, "denoise", json_object_get(job, "denoise"));
    intake->request = json_dumps(request, DN_JSON_COMPACT);
    intake->priority = spec.priority;
    json_decref(request);
    json_decref(job);
    if (!intake->request)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the request");
    if (check_input(&spec, roots, err))
        return dn_error_point(err, "", "input");
    return dn_intake_check_reference(&spec, roots, err);
}
