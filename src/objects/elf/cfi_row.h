#ifndef OBJECTS_ELF_CFI_ROW_H
#define OBJECTS_ELF_CFI_ROW_H

#include <symtop/cfi.h>

/* Copies libdw's account of an address, which then needs no lock. */
bool cfi_row_from_libdw(struct cfi_row *row, Dwarf_CFI *cfi, uint64_t address);

#endif
