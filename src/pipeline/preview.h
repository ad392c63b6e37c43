/* One frame before and after denoising, as pictures to look at. */
#ifndef DN_PIPELINE_PREVIEW_H
#define DN_PIPELINE_PREVIEW_H

#include "pipeline/pipeline.h"

enum {
    DN_PREVIEW_FILES = 3
};

extern const char *const dn_preview_names[DN_PREVIEW_FILES];

/* Takes each picture, which is lent for the call. */
typedef enum dn_status dn_preview_fn(void *context, const char *name, const void *png, size_t size,
                                     struct dn_error *err);

/* Previews the frame that is showing at run->spec->start. deliver gets run->context. */
enum dn_status dn_pipeline_preview(const struct dn_run *run, dn_preview_fn *deliver,
                                   struct dn_outcome *outcome, struct dn_error *err);

#endif
