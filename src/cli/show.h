/* Jobs as text for people. */
#ifndef DN_CLI_SHOW_H
#define DN_CLI_SHOW_H

#include <jansson.h>
#include <stdio.h>

/* With ? for each control code: a file's name must not steer the terminal. */
void dn_print_text(FILE *out, const char *text);

void dn_print_json(const json_t *json);

/* One line for a job, or all about it. */
void dn_print_job_row(const json_t *job);
void dn_print_job(const json_t *job);

/* On standard error. */
void dn_print_warnings(const json_t *warnings);

#endif
