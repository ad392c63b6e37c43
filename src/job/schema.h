/* The parameter tables, described for clients. Each result belongs to the caller. */
#ifndef DN_JOB_SCHEMA_H
#define DN_JOB_SCHEMA_H

#include <jansson.h>

#include "base/param.h"

/* The JSON Schema of one value. A nullable one also takes null, which means its default. */
json_t *dn_param_schema(const struct dn_param *param, bool nullable);

/* Adds JobRequest, PreviewRequest, Denoise, one for each algorithm, and Encode to an OpenAPI
 * "schemas" object. */
void dn_job_schemas(json_t *schemas);

/* {"algorithms": [{"name", "help", "uses_preset", "parameters"}], "parameters": {"job", "denoise",
 * "encode", "preview"}}, where each list of parameters has what a form needs. */
json_t *dn_job_parameters(void);

json_t *dn_schema_ref(const char *name);

#endif
