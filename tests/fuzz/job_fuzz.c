/* The body of a job or preview: a refusal makes a valid problem object, and a stored job reads back
 * the same. */
#include "fuzz.h"
#include "job/intake.h"
#include "job/json.h"
#include "job/preview.h"

static char *normal_form(const char *text, size_t size, struct dn_error *err)
{
    static struct dn_spec spec;
    struct dn_intake intake = {0};
    json_t *body = dn_json_parse(text, size, err);
    if (body && dn_preview_from_json(&spec, body, err))
        assert(*err->message);
    if (body && !dn_spec_from_json(&spec, body, err))
        dn_intake_fill(&intake, &spec, json_object_get(body, "metadata"), err);
    json_decref(body);
    return intake.request;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dn_error err, again;
    char *stored = normal_form((const char *)data, size, &err);
    if (stored) {
        char *restored = normal_form(stored, strlen(stored), &again);
        assert(restored && !strcmp(stored, restored));
        free(restored);
        free(stored);
        return 0;
    }
    json_t *problem = dn_problem_to_json(&err);
    const enum dn_status status = dn_problem_from_json(problem, &again);
    assert(status == err.status && *again.message);
    json_decref(problem);
    return 0;
}
