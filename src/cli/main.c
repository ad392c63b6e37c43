/* The entry point: picks a command, reads its flags and reports its failure. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/show.h"

// clang-format off
#define COMMANDS(X) \
    X(serve) X(run) X(worker) X(preview) X(devices) X(bench) \
    X(submit) X(status) X(cancel) X(openapi)
// clang-format on

#define DECLARE(name) extern const struct dn_command dn_command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &dn_command_##name,
static const struct dn_command *const commands[] = {COMMANDS(ADDRESS) NULL};

enum {
    EXIT_USAGE = 2
};

static void print_commands(FILE *out)
{
    fputs("Usage: denoised COMMAND [flags]\nRemoves noise from video.\n\nCommands:\n", out);
    for (const struct dn_command *const *command = commands; *command; command++)
        if ((*command)->help)
            fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->help);
    fputs("\nSee denoised COMMAND --help, and denoised --version.\n", out);
}

static void print_error(const struct dn_error *err)
{
    fprintf(stderr, "denoised: %s: ", dn_status_info(err->status)->code);
    dn_print_text(stderr, err->message);
    fputc('\n', stderr);
}

static int run_command(const struct dn_command *command, char *const *words)
{
    struct dn_args args;
    struct dn_error err = {0};
    int exit_status = EXIT_SUCCESS;
    if (dn_args_parse(&args, command, words, &err)) {
        print_error(&err);
        fprintf(stderr, "See denoised %s --help.\n", command->name);
        exit_status = EXIT_USAGE;
    } else if (args.help) {
        dn_command_print_help(command);
    } else if (command->run(&args, &err)) {
        print_error(&err);
        exit_status = EXIT_FAILURE;
    }
    dn_args_free(&args);
    return exit_status;
}

int main(int argc, char **argv)
{
    const bool help = argc == 3 && !strcmp(argv[1], "help");
    const char *name = argc > 1 ? argv[1 + help] : "";
    for (const struct dn_command *const *command = commands; *command; command++)
        if (!strcmp((*command)->name, name))
            return run_command(*command, help ? (char *[]){"--help", NULL} : argv + 2);
    if (!strcmp(name, "--version")) {
        puts("denoised " DN_VERSION);
        return EXIT_SUCCESS;
    }
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_commands(stdout);
        return EXIT_SUCCESS;
    }
    if (*name)
        fprintf(stderr, "denoised: there is no command \"%s\"\n", name);
    print_commands(stderr);
    return EXIT_USAGE;
}
