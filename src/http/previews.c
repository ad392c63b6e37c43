/* The handlers for previews and their pictures. */
#include "job/preview.h"

#include <string.h>

#include "http/request.h"

void dn_submit_preview(struct dn_request *request)
{
    dn_submit(request, DN_KIND_PREVIEW, dn_intake_preview);
}

void dn_get_picture(struct dn_request *request)
{
    dn_store_file(request->site->store, request->argument, strrchr(request->route->path, '/') + 1,
                  dn_reply_from_store, request);
}
