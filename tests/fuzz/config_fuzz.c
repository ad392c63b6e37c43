/* The configuration file: every refusal names its line. */
#include "daemon/config.h"
#include "fuzz.h"

static enum dn_status store(void *settings, const struct dn_flag *line, struct dn_error *err)
{
    return dn_param_set_text(dn_param_find(dn_settings_params, line->name), settings, line->value,
                             err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct dn_settings settings;
    struct dn_error err;
    char *text = fuzz_text(data, size);
    if (dn_config_parse("etc/denoised.conf", text, store, &settings, &err))
        assert(strstr(err.message, "etc/denoised.conf line ") == err.message);
    free(text);
    return 0;
}
