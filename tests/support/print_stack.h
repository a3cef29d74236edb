#ifndef TESTS_PRINT_STACK_H
#define TESTS_PRINT_STACK_H

#include <symtop/unwind.h>

/* Prints a line "outermost;...;leaf", waiting for the names. */
void print_stack(struct object_store *store, struct unwound_stack stack);

#endif
