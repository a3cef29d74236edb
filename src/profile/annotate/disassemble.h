/* Machine code as text. */
#ifndef PROFILE_ANNOTATE_DISASSEMBLE_H
#define PROFILE_ANNOTATE_DISASSEMBLE_H

#include <symtop/objects.h>

struct instruction {
    uint64_t address, size;
    const char *text;
    uint64_t target; /* of a direct call or jump; else 0 */
};

/* Visits every byte of the code, what cannot be decoded too. Returns false for an ELF machine that
 * is not supported. */
bool disassemble(uint16_t machine, const uint8_t *code, size_t size, uint64_t address,
                 void (*visit)(void *context, const struct instruction *instruction),
                 void *context);

#endif
