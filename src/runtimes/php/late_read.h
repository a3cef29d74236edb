/* Reading PHP's frames from outside, while the engine goes on changing them. */
#ifndef RUNTIMES_PHP_LATE_READ_H
#define RUNTIMES_PHP_LATE_READ_H

#include "../walk.h"

/* php_walk_start(), which then marks the frames that have already returned. */
bool php_start_late_walk(struct walk *walk);

#endif
