/* What lookup.bpf.c and symtop agree on. */
#ifndef OBJECTS_KERNEL_LOOKUP_PROTOCOL_H
#define OBJECTS_KERNEL_LOOKUP_PROTOCOL_H

#include <stdint.h>

struct lookup_exchange {
    uint64_t address;
    char text[1016]; /* "name+0xoffset/0xsize [module]", or only the address */
};

#endif
