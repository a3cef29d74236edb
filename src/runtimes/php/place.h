/* Where PHP's frames go in a native stack. None of them lies on that stack, so each run is paired
 * with a call of execute_ex by counting, and the engine's registers settle the doubtful cases. */
#ifndef RUNTIMES_PHP_PLACE_H
#define RUNTIMES_PHP_PLACE_H

#include "../runtime.h"

void php_place(struct splice *splice);
size_t php_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                     size_t capacity);
bool php_agrees(const struct splice *splice, bool has_witness);
uint64_t php_running_anchor(const struct splice *splice);

#endif
