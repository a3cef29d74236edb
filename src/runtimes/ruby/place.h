/* Fits Ruby's frames into a native stack. These are the operations of struct runtime. */
#ifndef SYMTOP_RUBY_PLACE_H
#define SYMTOP_RUBY_PLACE_H

#include "../runtime.h"

void ruby_place(struct splice *splice);
size_t ruby_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                      size_t capacity);

#endif
