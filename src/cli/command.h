/* What a command declares, and what it is handed once its command line has been checked. */
#ifndef DN_CLI_COMMAND_H
#define DN_CLI_COMMAND_H

#include "job/spec.h"

enum dn_job_flags {
    DN_JOB_FLAGS_NONE,
    DN_JOB_FLAGS_DENOISE, /* --algorithm and the settings of "denoise" */
    DN_JOB_FLAGS_ALL,     /* every job setting; the first two operands are input and output */
};

struct dn_args {
    void *options;       /* laid out by the command's params, defaults filled in */
    struct dn_spec spec; /* set unless the command takes no job flags */
    const char **operands;
    int operand_count;
    struct dn_flag *flags; /* all that were given, in order, for those that may repeat */
    int flag_count;
    bool help;
};

/* Define one as dn_command_NAME, and add NAME to COMMANDS in main.c. */
struct dn_command {
    const char *name;
    const char *operands; /* for the usage line, such as "IN OUT"; may be NULL */
    const char *help;     /* NULL hides the command */
    int min_operands, max_operands;
    const struct dn_param *params; /* its own flags, which go before a job's; may be NULL */
    size_t options_bytes;
    enum dn_job_flags job_flags;
    /* On failure main prints "denoised: code: message" and exits with 1. */
    enum dn_status (*run)(const struct dn_args *args, struct dn_error *err);
};

/* words are those after the command's name, end with NULL, and outlive args. Free args on failure
 * too. */
enum dn_status dn_args_parse(struct dn_args *args, const struct dn_command *command,
                             char *const *words, struct dn_error *err);
void dn_args_free(struct dn_args *args);

bool dn_args_given(const struct dn_args *args, const char *name);

void dn_command_print_help(const struct dn_command *command);

#endif
