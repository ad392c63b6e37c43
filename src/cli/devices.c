/* The devices command. */
#include <stdio.h>

#include "backend/backend.h"
#include "cli/command.h"
#include "media/hardware.h"

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    (void)args;
    (void)err;
    struct dn_device devices[DN_MAX_DEVICES];
    const int count = dn_devices_list(devices);
    dn_report_init();
    for (int i = 0; i < count; i++) {
        printf("%-8s %s, %.0f GB\n", devices[i].name, devices[i].description,
               (double)devices[i].memory_bytes / 0x1p30);
        if (devices[i].backend->shares_host_memory)
            continue;
        const struct dn_hardware_codecs codecs = dn_hardware_codecs(&devices[i]);
        printf("%-8s NVDEC: %s\n%-8s NVENC: %s\n", "", *codecs.decode ? codecs.decode : "none", "",
               *codecs.encode ? codecs.encode : "none");
    }
    return DN_OK;
}

const struct dn_command dn_command_devices = {
    .name = "devices",
    .help = "List the devices, and the hardware codecs that work on each",
    .run = run,
};
