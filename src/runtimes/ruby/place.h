/* Fits Ruby's frames into a native stack, and steps over YJIT's code. These are the operations of
 * struct runtime. */
#ifndef SYMTOP_RUBY_PLACE_H
#define SYMTOP_RUBY_PLACE_H

#include "../runtime.h"

void ruby_place(struct splice *splice);
size_t ruby_witnesses(const struct splice *splice, unsigned round, uint64_t *addresses,
                      size_t capacity);
bool ruby_jit_rule(void *interpreter, uint64_t address, struct jit_rule *rule);

#endif
