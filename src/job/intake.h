/* From a client's request to what the queue stores. It touches the media, so it may block. */
#ifndef DN_JOB_INTAKE_H
#define DN_JOB_INTAKE_H

#include "base/path.h"
#include "job/spec.h"

struct dn_intake {
    char *request; /* JSON from malloc: defaults filled in, with metadata, without priority */
    int priority;
    char external_id[sizeof((struct dn_spec *)0)->external_id];
    char output_key[DN_PATH_MAX];
};

/* On failure, request is set if only the paths were refused, and NULL otherwise. */
typedef enum dn_status dn_intake_fn(struct dn_intake *intake, json_t *body,
                                    const struct dn_roots *roots, struct dn_error *err);

dn_intake_fn dn_intake_job;

/* Its two steps. The first fills in all but output_key; metadata may be NULL. */
enum dn_status dn_intake_fill(struct dn_intake *intake, const struct dn_spec *spec,
                              json_t *metadata, struct dn_error *err);
enum dn_status dn_intake_check_reference(const struct dn_spec *spec, const struct dn_roots *roots,
                                         struct dn_error *err);

#endif
