/* The "denoise" part of a job: what every algorithm takes, and room for each one's own options. */
#ifndef DN_FILTER_SETTINGS_H
#define DN_FILTER_SETTINGS_H

#include "base/param.h"

enum dn_preset {
    DN_PRESET_FAST,
    DN_PRESET_BALANCED,
    DN_PRESET_BEST
};
enum dn_scan {
    DN_SCAN_AUTO,
    DN_SCAN_PROGRESSIVE,
    DN_SCAN_TFF,
    DN_SCAN_BFF
};

struct dn_filter;

struct dn_denoise {
    const struct dn_filter *filter; /* "algorithm" */
    enum dn_preset preset;
    double strength;
    double chroma_strength; /* NaN: the same as strength */
    double sigma;           /* in 8-bit codes; NaN: measured */
    double keep_grain;
    enum dn_scan scan;
    _Alignas(max_align_t) unsigned char options[DN_PATH_MAX + 256]; /* as filter->params says */
};

extern const struct dn_param dn_denoise_params[];

/* Every algorithm, the default first, then NULL. */
extern const struct dn_filter *const dn_filters[];

/* Chooses the algorithm, or the default for NULL, and sets every setting to its default. */
enum dn_status dn_denoise_init(struct dn_denoise *denoise, const char *algorithm,
                               struct dn_error *err);

/* The path of the guide clip, or NULL if there is none. */
const char *dn_denoise_reference(const struct dn_denoise *denoise);

#endif
