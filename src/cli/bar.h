/* A progress bar on standard error. It draws only on a terminal. */
#ifndef DN_CLI_BAR_H
#define DN_CLI_BAR_H

#include "pipeline/pipeline.h"

void dn_bar_draw(const struct dn_progress *progress);
void dn_bar_clear(void);

#endif
