/* denoised openapi: the contract, without a daemon. */
#include <errno.h>
#include <stdio.h>

#include "cli/command.h"
#include "http/routes.h"
#include "job/json.h"

static enum dn_status print_contract(const struct dn_args *args, struct dn_error *err)
{
    (void)args;
    json_t *contract = dn_openapi();
    const bool failed =
        json_dumpf(contract, stdout, DN_JSON_PRETTY) || puts("") < 0 || fflush(stdout);
    json_decref(contract);
    return failed ? dn_fail_errno(err, errno, "cannot write the contract") : DN_OK;
}

const struct dn_command dn_command_openapi = {
    .name = "openapi",
    .help = "Print the HTTP API's contract, in OpenAPI 3.1",
    .run = print_contract,
};
