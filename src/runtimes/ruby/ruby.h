/* CRuby 3. ruby.c finds the interpreter's parts, walk.c follows a thread's frames, describe.c names
 * them, and place.c fits them into the native stack. */
#ifndef SYMTOP_RUBY_H
#define SYMTOP_RUBY_H

#include "../runtime.h"

extern const struct runtime ruby_runtime;

#endif
