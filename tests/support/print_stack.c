#include "print_stack.h"

#include <stdio.h>

void print_stack(struct object_store *store, struct unwound_stack stack)
{
    if (stack.cut)
        printf("[truncated %d];", stack.cut);
    for (size_t i = stack.depth; i--;) {
        struct symbol symbol;
        struct frame frame = stack.frames[i];
        object_symbol(frame.object, frame.address, &symbol);
        if (symbol.loading) {
            object_store_settle(store);
            object_symbol(frame.object, frame.address, &symbol);
        }
        if (symbol.name)
            fputs(symbol.name, stdout);
        else
            printf("%s+%#lx", symbol.module, symbol.start);
        putchar(i ? ';' : '\n');
    }
}
