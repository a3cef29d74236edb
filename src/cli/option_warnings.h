/* Options that were typed, yet cannot change anything in this run. */
#ifndef CLI_OPTION_WARNINGS_H
#define CLI_OPTION_WARNINGS_H

#include "options.h"

/* Says which, and why. Call it after options_complete(). */
void warn_of_options_without_effect(const struct options *options);

#endif
