/* What symtop knows of the x86-64 code that YJIT generates. */
#ifndef SYMTOP_RUBY_YJIT_H
#define SYMTOP_RUBY_YJIT_H

#include "../runtime.h"

/* Points to the running control frame. Instructions and DWARF give it the same number. */
#define YJIT_FRAME_REGISTER 13

/* An address in the bytecode from which the instruction at `address` was compiled, or 0. */
uint64_t yjit_bytecode_near(struct remote *memory, uint64_t address);

bool yjit_frame_rule(void *interpreter, uint64_t address, struct jit_rule *rule);

#endif
