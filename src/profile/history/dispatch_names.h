/* The functions with which interpreters run and call a script's code, as opposed to doing its work.
 */
#ifndef PROFILE_HISTORY_DISPATCH_NAMES_H
#define PROFILE_HISTORY_DISPATCH_NAMES_H

#include <stdbool.h>

bool is_dispatch_function(const char *name);
/* By the name of a program or library. */
bool is_interpreter_file(const char *name);

#endif
