/* A command line, a word on each line, and the sequence pattern that it may name. */
#include "base/pattern.h"
#include "cli/command.h"
#include "fuzz.h"

extern const struct dn_command dn_command_submit;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct dn_args args;
    struct dn_error err;
    struct dn_pattern pattern;
    char name[NAME_MAX + 1];
    char **words = fuzz_lines(data, size, 64);
    if (dn_args_parse(&args, &dn_command_submit, words, &err))
        assert(*err.message);
    else if (dn_pattern_parse(&pattern, args.spec.input))
        dn_pattern_name(&pattern, (int64_t)size, name);
    dn_args_free(&args);
    fuzz_free_lines(words);
    return 0;
}
