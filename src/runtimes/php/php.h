/* PHP 8, without thread safety, in any of its servers. */
#ifndef RUNTIMES_PHP_H
#define RUNTIMES_PHP_H

#include "../runtime.h"

extern const struct runtime php_runtime;

#endif
