/* From a client's request to what the queue stores. */
#include "job/intake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/json.h"

enum {
    METADATA_BYTES = 32768,
    METADATA_DEPTH = 32
};

/* False if value nests too deeply. Sets *needs_17 if 15 digits would change one of its numbers. */
static bool survey(json_t *value, int depth, bool *needs_17) // NOLINT(misc-no-recursion)
{
    if (json_is_real(value)) {
        char text[32];
        snprintf(text, sizeof text, "%.15g", json_real_value(value));
        *needs_17 |= strtod(text, NULL) != json_real_value(value);
    }
    bool fits = depth <= METADATA_DEPTH;
    for (size_t i = 0; fits && i < json_array_size(value); i++)
        fits = survey(json_array_get(value, i), depth + 1, needs_17);
    for (void *at = json_object_iter(value); fits && at; at = json_object_iter_next(value, at))
        fits = survey(json_object_iter_value(at), depth + 1, needs_17);
    return fits;
}

/* Sorted, so that a repeated request is the same text however its client orders keys. */
static enum dn_status dump_metadata(json_t *metadata, char **text, struct dn_error *err)
{
    bool needs_17 = false;
    if (!survey(metadata, 0, &needs_17))
        return dn_fail(err, DN_INVALID_FIELD, "metadata nests more than %d deep", METADATA_DEPTH);
    const size_t flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(needs_17 ? 17 : 15);
    *text = json_object_size(metadata) ? json_dumps(metadata, flags) : strdup("{}");
    if (*text && strlen(*text) > METADATA_BYTES)
        return dn_fail(err, DN_INVALID_FIELD, "metadata is %zu bytes long; the limit is %d",
                       strlen(*text), METADATA_BYTES);
    return DN_OK;
}

enum dn_status dn_intake_fill(struct dn_intake *intake, const struct dn_spec *spec,
                              json_t *metadata, struct dn_error *err)
{
    intake->priority = spec->priority;
    memcpy(intake->external_id, spec->external_id, sizeof intake->external_id);
    char *extra = NULL;
    if (dump_metadata(metadata, &extra, err)) {
        free(extra);
        return dn_error_point(err, "", "metadata");
    }
    json_t *request = dn_spec_to_json(spec);
    json_object_del(request, "priority");
    char *members = json_dumps(request, DN_JSON_COMPACT | JSON_EMBED);
    if (!members || !extra ||
        asprintf(&intake->request, "{%s,\"metadata\":%s}", members, extra) < 0)
        intake->request = NULL;
    free(members);
    free(extra);
    json_decref(request);
    return intake->request ? DN_OK : dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the request");
}

enum dn_status dn_intake_check_reference(const struct dn_spec *spec, const struct dn_roots *roots,
                                         struct dn_error *err)
{
    const char *reference = dn_denoise_reference(&spec->denoise);
    if (!reference)
        return DN_OK;
    int fd;
    if (dn_path_open_input(roots, reference, &fd, err))
        return dn_error_point(err, "/denoise", "reference");
    close(fd);
    return DN_OK;
}

enum dn_status dn_intake_job(struct dn_intake *intake, json_t *body, const struct dn_roots *roots,
                             struct dn_error *err)
{
    struct dn_spec spec;
    if (dn_spec_from_json(&spec, body, err) || dn_spec_anchor(&spec, roots->path[0], err) ||
        dn_intake_fill(intake, &spec, json_object_get(body, "metadata"), err))
        return err->status;
    const struct dn_paths paths = {.roots = roots,
                                   .input = spec.input,
                                   .output = spec.output,
                                   .overwrite = spec.overwrite,
                                   .sequence = spec.sequence};
    if (dn_paths_check(&paths, intake->output_key, err))
        return err->status;
    return dn_intake_check_reference(&spec, roots, err);
}
