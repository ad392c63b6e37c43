/* A preview's request. It is kept in a struct dn_spec, whose start is the frame's time. */
#ifndef DN_JOB_PREVIEW_H
#define DN_JOB_PREVIEW_H

#include "job/intake.h"

extern const struct dn_param dn_preview_params[];

/* Fails with DN_INVALID_FIELD and a pointer. It looks at no file. */
enum dn_status dn_preview_from_json(struct dn_spec *spec, const json_t *request,
                                    struct dn_error *err);

dn_intake_fn dn_intake_preview;

#endif
