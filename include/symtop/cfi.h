/* Call frame information: where, at some address of an object, the caller's registers are. It comes
 * from .eh_frame, .debug_frame or Go's function table. Registers have their DWARF numbers.
 * These functions are thread-safe, and read the tables on first use. */
#ifndef SYMTOP_CFI_H
#define SYMTOP_CFI_H

#include <symtop/objects.h>

#include <elfutils/libdw.h>

#define CFI_REGISTER_COUNT 33
#define CFI_MAX_OPERATIONS 96

enum cfi_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_SAVED,      /* in memory at the CFA plus `offset` */
    CFI_SUM,        /* the value of register `base` plus `offset` */
    CFI_EXPRESSION, /* `count` operations of the row, from `first` */
};

struct cfi_location {
    uint8_t kind, base, first, count;
    int32_t offset;
};

struct cfi_row {
    struct cfi_location cfa, registers[CFI_REGISTER_COUNT];
    uint8_t return_register;
    bool is_signal_frame; /* the caller was interrupted, so its address is exact */
    bool switches_stacks; /* the caller cannot be found from here */
    bool has_left_caller; /* nor by the frame pointer */
    bool is_from_eh_frame;
    size_t operation_count;
    Dwarf_Op operations[CFI_MAX_OPERATIONS];
};

/* Returns whether the object describes the address. */
bool object_cfi_row(struct object *object, uint64_t address, struct cfi_row *row);

/* Starts a row in which the CFA is `base` plus `offset` and no register has changed. */
void cfi_row_begin(struct cfi_row *row, uint8_t base, int32_t offset, uint8_t return_register);
void cfi_row_save(struct cfi_row *row, uint8_t number, int32_t offset);

/* A function's entry in .eh_frame, for libunwind. The bytes last while the object is used. */
struct eh_frame_entry {
    const uint8_t *section;
    uint64_t section_address, section_size;
    uint64_t offset;     /* of the FDE in the section */
    uint64_t start, end; /* of the function */
};

bool object_eh_frame_entry(struct object *object, uint64_t address, struct eh_frame_entry *entry);

/* The extent of the function that holds the address: its FDE's or, on x86, what the instructions
 * show, which may take a few milliseconds. */
bool object_function_at(struct object *object, uint64_t address, uint64_t *start, uint64_t *end);

struct x86_source;

/* Returns whether the object's code is x86's. */
bool object_x86_source(struct object *object, struct x86_source *source);

/* The ELF address at which a process starts in this object, or 0. */
uint64_t object_entry_point(struct object *object);

#endif
