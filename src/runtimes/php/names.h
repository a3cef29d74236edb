/* The names and lines of PHP's functions. */
#ifndef RUNTIMES_PHP_NAMES_H
#define RUNTIMES_PHP_NAMES_H

#include "../runtime.h"

bool php_describe(const struct interpreter *interpreter, struct walk *walk,
                  const struct script_frame *frame, struct function_description *description);

#endif
