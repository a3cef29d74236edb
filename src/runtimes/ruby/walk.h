#ifndef SYMTOP_RUBY_WALK_H
#define SYMTOP_RUBY_WALK_H

#include "frame.h"

WALKER bool ruby_walk_start(struct walk *walk);
WALKER bool ruby_walk_step(struct walk *walk);

#endif
