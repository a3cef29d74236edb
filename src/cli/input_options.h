/* What report, diff and history read, and where the daemon writes. */
#ifndef CLI_INPUT_OPTIONS_H
#define CLI_INPUT_OPTIONS_H

#include "options.h"

/* The last step of options_complete(), as it depends on the consumer. */
int input_options_complete(struct options *options, struct error *error);

#endif
