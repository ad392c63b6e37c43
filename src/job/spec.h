/* A job's request, as JSON and as a struct. */
#ifndef DN_JOB_SPEC_H
#define DN_JOB_SPEC_H

#include <jansson.h>

#include "filter/settings.h"
#include "media/encode_settings.h"

enum dn_on_damage {
    DN_DAMAGE_FAIL,
    DN_DAMAGE_CONCEAL
};
enum dn_on_format_change {
    DN_FORMAT_CHANGE_FAIL,
    DN_FORMAT_CHANGE_SCALE
};
enum dn_decoder_choice {
    DN_DECODER_AUTO,
    DN_DECODER_SOFTWARE,
    DN_DECODER_NVDEC
};

/* A plain value: copy it freely. "metadata" is checked and carried in the JSON only. */
struct dn_spec {
    char input[DN_PATH_MAX], output[DN_PATH_MAX];
    bool overwrite;
    bool sequence;   /* the input, and maybe the output, is a pattern such as scan.%04d.dpx */
    double start;    /* seconds */
    double duration; /* seconds; NaN: to the end */
    enum dn_on_damage on_damage;
    enum dn_on_format_change on_format_change;
    enum dn_decoder_choice decoder;
    int priority;
    char external_id[256];
    struct dn_denoise denoise;
    struct dn_encode encode;
};

extern const struct dn_param dn_spec_params[];

/* One table of a request, and the place of its values. */
struct dn_section {
    const char *pointer; /* "", "/denoise" or "/encode" */
    const struct dn_param *params;
    void *values;
};

enum {
    DN_SPEC_SECTIONS = 4
};

/* Chooses the algorithm, or the default for NULL, and sets every setting to its default. */
enum dn_status dn_spec_init(struct dn_spec *spec, const char *algorithm, struct dn_error *err);

/* The job's own table, then the shared denoise table, the algorithm's and the encoder's. */
void dn_spec_sections(struct dn_spec *spec, struct dn_section sections[DN_SPEC_SECTIONS]);

/* Refuses a name that spec does not take, and says where it belongs if it is known elsewhere. */
enum dn_status dn_spec_refuse_name(const struct dn_spec *spec, const char *name,
                                   struct dn_error *err);

/* Refuses settings that conflict with each other. */
enum dn_status dn_spec_check(const struct dn_spec *spec, struct dn_error *err);

/* Makes every relative path start at folder, so that a stored job names the same files to whichever
 * daemon runs it. Refuses a path that JSON cannot hold. */
enum dn_status dn_spec_anchor(struct dn_spec *spec, const char *folder, struct dn_error *err);

/* Starts spec from a request's "denoise" object, which may be NULL. */
enum dn_status dn_spec_from_denoise(struct dn_spec *spec, const json_t *denoise,
                                    struct dn_error *err);

/* Fails with DN_INVALID_FIELD and a pointer. It looks at no file. */
enum dn_status dn_spec_from_json(struct dn_spec *spec, const json_t *request, struct dn_error *err);

/* The request with its defaults filled in, which dn_spec_from_json reads back unchanged. */
json_t *dn_spec_to_json(const struct dn_spec *spec);

#endif
