/* A plan and its outcome as JSON. The caller owns what is returned. */
#ifndef DN_PIPELINE_DESCRIBE_H
#define DN_PIPELINE_DESCRIBE_H

#include "media/plan.h"
#include "pipeline/source.h"

json_t *dn_describe_plan(const struct dn_plan *plan);
json_t *dn_describe_warnings(const struct dn_report *report);

/* Such as "h264" or "h264_nvdec". */
json_t *dn_describe_decoder(const struct dn_input *input, const struct dn_source_totals *totals);

/* The noise of each plane by its letter, or null. */
json_t *dn_describe_noise(const struct dn_format *format, const struct dn_source_totals *totals);

#endif
