/* Reading and writing a job's request, from the parameter tables alone. */
#include "job/spec.h"

#include <stdio.h>
#include <string.h>

#include "filter/filter.h"
#include "job/json.h"

static const char *const damage_policies[] = {"fail", "conceal", NULL};
static const char *const format_policies[] = {"fail", "scale", NULL};
static const char *const decoders[] = {"auto", "software", "nvdec", NULL};

const struct dn_param dn_spec_params[] = {
    DN_PARAM(struct dn_spec, input, .required = true, .help = "The file to denoise"),
    DN_PARAM(struct dn_spec, output, .required = true,
             .help = "The file to write; its extension picks the container"),
    DN_PARAM(struct dn_spec, overwrite, .help = "Replaces the output if it exists"),
    DN_PARAM(struct dn_spec, sequence,
             .help =
                 "The input is a numbered pattern, such as scan.%04d.dpx; the output may be too"),
    DN_PARAM(struct dn_spec, start, .max = 1e7, .help = "Seconds to skip, to try a part"),
    DN_PARAM(struct dn_spec, duration, .automatic = true, .above_min = true, .max = 1e7,
             .help = "Seconds to denoise; auto runs to the end"),
    DN_PARAM(struct dn_spec, on_damage, .choices = damage_policies,
             .help = "What to do with a damaged or truncated input; conceal adds a warning"),
    DN_PARAM(struct dn_spec, on_format_change, .choices = format_policies,
             .help = "What to do if the picture's size or format changes; scale adds a warning"),
    DN_PARAM(struct dn_spec, decoder, .choices = decoders,
             .help = "auto uses NVDEC where that is faster, and nvdec wherever it can"),
    DN_PARAM(struct dn_spec, priority, .def = 50, .max = 100,
             .help = "Higher starts sooner; equal priorities start in order of submission"),
    DN_PARAM(struct dn_spec, external_id, .help = "Your own name for the job, to filter lists by"),
    {0},
};

enum dn_status dn_spec_init(struct dn_spec *spec, const char *algorithm, struct dn_error *err)
{
    memset(spec, 0, sizeof *spec);
    dn_params_set_defaults(dn_spec_params, spec);
    dn_params_set_defaults(dn_encode_params, &spec->encode);
    if (dn_denoise_init(&spec->denoise, algorithm, err))
        return dn_error_point(err, "/denoise", "algorithm");
    return DN_OK;
}

void dn_spec_sections(struct dn_spec *spec, struct dn_section sections[DN_SPEC_SECTIONS])
{
    struct dn_denoise *denoise = &spec->denoise;
    sections[0] = (struct dn_section){"", dn_spec_params, spec};
    sections[1] = (struct dn_section){"/denoise", dn_denoise_params, denoise};
    sections[2] = (struct dn_section){"/denoise", denoise->filter->params, denoise->options};
    sections[3] = (struct dn_section){"/encode", dn_encode_params, &spec->encode};
}

enum dn_status dn_spec_refuse_name(const struct dn_spec *spec, const char *name,
                                   struct dn_error *err)
{
    const struct dn_filter *chosen = spec->denoise.filter;
    if (dn_param_find(dn_spec_params, name))
        return dn_fail(err, DN_INVALID_FIELD, "%s belongs at the top of the job", name);
    if (dn_param_find(dn_encode_params, name))
        return dn_fail(err, DN_INVALID_FIELD, "%s belongs inside \"encode\"", name);
    if (!strcmp(name, "algorithm") || dn_param_find(dn_denoise_params, name) ||
        dn_param_find(chosen->params, name))
        return dn_fail(err, DN_INVALID_FIELD, "%s belongs inside \"denoise\"", name);
    char owners[128] = "";
    for (const struct dn_filter *const *filter = dn_filters; *filter; filter++) {
        const size_t used = strlen(owners);
        if (dn_param_find((*filter)->params, name))
            snprintf(owners + used, sizeof owners - used, "%s%s", used ? " and " : "",
                     (*filter)->name);
    }
    if (*owners)
        return dn_fail(err, DN_INVALID_FIELD, "%s is a setting of %s, and the algorithm is %s",
                       name, owners, chosen->name);
    return dn_fail(err, DN_INVALID_FIELD, "\"%.100s\" is not a setting", name);
}

/* A section's own check names only the field, or a whole pointer. */
static enum dn_status point_within(struct dn_error *err, const char *parent)
{
    const char *slash = strrchr(err->pointer, '/');
    return dn_error_point(err, parent, slash ? slash + 1 : err->pointer);
}

enum dn_status dn_spec_check(const struct dn_spec *spec, struct dn_error *err)
{
    const struct dn_filter *filter = spec->denoise.filter;
    if (filter->check && filter->check(spec->denoise.options, err))
        return point_within(err, "/denoise");
    return dn_encode_check(&spec->encode, err) ? point_within(err, "/encode") : DN_OK;
}

static enum dn_status anchor(const struct dn_param *param, void *values, const char *folder,
                             struct dn_error *err)
{
    const char *path = dn_param_text(param, values);
    const bool relative = *path && *path != '/';
    char whole[2 * DN_PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s%s", relative && folder[1] ? folder : "",
             relative ? "/" : "", path);
    if (!dn_is_utf8(whole))
        return dn_fail(err, DN_INVALID_FIELD, "the path of %s is not UTF-8, which the API needs",
                       param->name);
    return relative ? dn_param_set_text(param, values, whole, err) : DN_OK;
}

enum dn_status dn_spec_anchor(struct dn_spec *spec, const char *folder, struct dn_error *err)
{
    static const char *const paths[] = {"input", "output", "reference"};
    struct dn_section sections[DN_SPEC_SECTIONS];
    dn_spec_sections(spec, sections);
    for (const struct dn_section *s = sections; s < sections + DN_SPEC_SECTIONS; s++) {
        for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
            const struct dn_param *param = dn_param_find(s->params, paths[i]);
            if (param && anchor(param, s->values, folder, err))
                return dn_error_point(err, s->pointer, paths[i]);
        }
    }
    return DN_OK;
}

static enum dn_status read_member(struct dn_spec *spec, const char *parent, const char *name,
                                  const json_t *value, struct dn_error *err)
{
    struct dn_section sections[DN_SPEC_SECTIONS];
    dn_spec_sections(spec, sections);
    for (const struct dn_section *s = sections; s < sections + DN_SPEC_SECTIONS; s++) {
        const struct dn_param *param = dn_param_find(s->params, name);
        if (param && !strcmp(s->pointer, parent))
            return dn_param_set_json(param, s->values, value, err);
    }
    return dn_spec_refuse_name(spec, name, err);
}

static bool is_group(const char *name)
{
    return !strcmp(name, "denoise") || !strcmp(name, "encode") || !strcmp(name, "metadata");
}

static enum dn_status check_group(const char *name, const json_t *value, struct dn_error *err)
{
    if (json_is_object(value) || json_is_null(value))
        return DN_OK;
    return dn_fail(err, DN_INVALID_FIELD, "%s is not an object; use {...}", name);
}

static enum dn_status read_object(struct dn_spec *spec, const char *parent, const json_t *object,
                                  struct dn_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (!strcmp(parent, "/denoise") && !strcmp(name, "algorithm"))
            continue;
        if (!*parent && is_group(name) ? check_group(name, value, err)
                                       : read_member(spec, parent, name, value, err))
            return dn_error_point(err, parent, name);
    }
    return DN_OK;
}

static enum dn_status check_required(const struct dn_spec *spec, struct dn_error *err)
{
    for (const struct dn_param *param = dn_spec_params; param->name; param++) {
        if (param->required && !*dn_param_text(param, spec)) {
            dn_fail(err, DN_INVALID_FIELD, "%s is required", param->name);
            return dn_error_point(err, "", param->name);
        }
    }
    return DN_OK;
}

enum dn_status dn_spec_from_denoise(struct dn_spec *spec, const json_t *denoise,
                                    struct dn_error *err)
{
    if (denoise && check_group("denoise", denoise, err))
        return dn_error_point(err, "", "denoise");
    const json_t *algorithm = json_object_get(denoise, "algorithm");
    if (algorithm && !json_is_null(algorithm) && !json_is_string(algorithm)) {
        dn_fail(err, DN_INVALID_FIELD, "algorithm is not a string");
        return dn_error_point(err, "/denoise", "algorithm");
    }
    if (dn_spec_init(spec, json_string_value(algorithm), err))
        return err->status;
    return read_object(spec, "/denoise", denoise, err);
}

enum dn_status dn_spec_from_json(struct dn_spec *spec, const json_t *request, struct dn_error *err)
{
    if (!json_is_object(request))
        return dn_fail(err, DN_INVALID_FIELD, "a job is a JSON object with input and output");
    if (dn_spec_from_denoise(spec, json_object_get(request, "denoise"), err) ||
        read_object(spec, "", request, err) ||
        read_object(spec, "/encode", json_object_get(request, "encode"), err) ||
        check_required(spec, err))
        return err->status;
    return dn_spec_check(spec, err);
}

json_t *dn_spec_to_json(const struct dn_spec *spec)
{
    const struct dn_filter *filter = spec->denoise.filter;
    json_t *denoise = json_pack("{s:s}", "algorithm", filter->name);
    dn_params_to_json(dn_denoise_params, &spec->denoise, denoise);
    dn_params_to_json(filter->params, spec->denoise.options, denoise);
    json_t *request = dn_params_to_json(dn_spec_params, spec, json_object());
    json_object_set_new(request, "denoise", denoise);
    json_object_set_new(request, "encode",
                        dn_params_to_json(dn_encode_params, &spec->encode, json_object()));
    return request;
}
