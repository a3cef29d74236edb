/* Which PHP a process runs, by its own table of modules. */
#ifndef RUNTIMES_PHP_VERSION_H
#define RUNTIMES_PHP_VERSION_H

#include "structures.h"

#include <symtop/remote.h>

/* `registry` is the address of module_registry. Returns 0, -EAGAIN while that is being filled, or
 * -ENOTSUP, which still gives the version. */
int php_read_version(struct remote *memory, uint64_t registry, char *version, size_t size,
                     struct php_layout *layout);

#endif
