/* The devices command. */
#include <stdio.h>

#include "backend/backend.h"
#include "cli/command.h"

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    (void)args;
    (void)err;
    struct dn_device devices[DN_MAX_DEVICES];
    const int count = dn_devices_list(devices);
    for (int i = 0; i < count; i++)
        printf("%-8s %s, %.0f GB\n", devices[i].name, devices[i].description,
               (double)devices[i].memory_bytes / 0x1p30);
    return DN_OK;
}

const struct dn_command dn_command_devices = {
    .name = "devices",
    .help = "List the devices, and the hardware codecs that work on each",
    .run = run,
};
