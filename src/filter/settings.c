/* The list of algorithms, and the settings that they share. */
#include "filter/settings.h"

#include <stdio.h>
#include <string.h>

#include "filter/filter.h"

// clang-format off
#define FILTERS(X) \
    X(collab) \
    X(nlmeans) \
    X(fastnlm) \
    X(knn) \
    X(3dnr)
// clang-format on

#define DECLARE(name) extern const struct dn_filter dn_filter_##name;
FILTERS(DECLARE)

#define ADDRESS(name) &dn_filter_##name,
const struct dn_filter *const dn_filters[] = {FILTERS(ADDRESS) NULL};

static const char *const presets[] = {"fast", "balanced", "best", NULL};
static const char *const scans[] = {"auto", "progressive", "tff", "bff", NULL};

const struct dn_param dn_denoise_params[] = {
    DN_PARAM(struct dn_denoise, preset, .choices = presets, .def = DN_PRESET_BALANCED,
             .help = "Trades time for quality in collab; it never changes the strength"),
    DN_PARAM(struct dn_denoise, strength, .def = 1, .max = 10,
             .help = "Multiplies the noise level that the filter assumes; 0 changes nothing"),
    DN_PARAM(struct dn_denoise, chroma_strength, .automatic = true, .max = 10,
             .help = "The same for the colour planes; auto follows strength"),
    DN_PARAM(struct dn_denoise, sigma, .automatic = true, .max = 100,
             .help = "The noise's standard deviation in 8-bit codes; auto measures it"),
    DN_PARAM(struct dn_denoise, keep_grain, .max = 1,
             .help = "The share of what was removed that is put back"),
    DN_PARAM(struct dn_denoise, scan, .choices = scans,
             .help = "Overrides wrong field flags; interlaced video is filtered field by field"),
    {0},
};

enum dn_status dn_denoise_init(struct dn_denoise *denoise, const char *algorithm,
                               struct dn_error *err)
{
    char names[128] = "";
    for (const struct dn_filter *const *filter = dn_filters; *filter; filter++) {
        if (!algorithm || !strcmp((*filter)->name, algorithm)) {
            *denoise = (struct dn_denoise){.filter = *filter};
            dn_params_set_defaults(dn_denoise_params, denoise);
            dn_params_set_defaults((*filter)->params, denoise->options);
            return DN_OK;
        }
        const size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", (*filter)->name);
    }
    return dn_fail(err, DN_INVALID_FIELD, "algorithm is \"%.100s\"; use one of %s",
                   algorithm ? algorithm : "", names);
}

const char *dn_denoise_reference(const struct dn_denoise *denoise)
{
    const struct dn_param *param = dn_param_find(denoise->filter->params, "reference");
    const char *path = param ? dn_param_text(param, denoise->options) : "";
    return *path ? path : NULL;
}
