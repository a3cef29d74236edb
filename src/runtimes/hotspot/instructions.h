/* What the x86-64 instructions around an address in the VM's generated code say of its frame. The
 * VM writes its prologues and epilogues in a few fixed ways. */
#ifndef RUNTIMES_HOTSPOT_INSTRUCTIONS_H
#define RUNTIMES_HOTSPOT_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each `at` below has so many bytes before it, and as many from it on. */
#define CODE_MARGIN 64

/* By DWARF number. */
enum vm_register {
    VM_RAX = 0,
    VM_RBX = 3,
    VM_RDI = 5,
    VM_R11 = 11,
    VM_R13 = 13,
};

enum frame_stage {
    STAGE_WHOLE,
    STAGE_PARTIAL, /* `pushed` bytes lie below the return address */
    /* The rest are the interpreter's. */
    STAGE_ENTERING,  /* the return address is on top of the stack, or in RAX */
    STAGE_LINKED,    /* the frame pointer is set, and nothing lies below it yet */
    STAGE_FILLING,   /* the method may be in RBX alone */
    STAGE_LEFT,      /* the return address is on top, and the caller's stack pointer in `sp_in` */
    STAGE_RETURNING, /* and now the return address is in `pc_in` */
};

struct frame_shape {
    enum frame_stage stage;
    uint32_t pushed;
    bool has_saved_fp; /* just below the return address; otherwise the register is the caller's */
    enum vm_register sp_in, pc_in;
};

/* Whether a call ends at `at`, whose address is `pc`. `*target` is 0 where it is not known. */
bool follows_call(const uint8_t *at, uint64_t pc, uint64_t *target);
/* Whether `at` is where a virtual thread's frame returns to, to have its callers brought back. */
bool is_return_barrier(const uint8_t *at);

/* In a compiled method, `since_entry` bytes into a prologue that builds `frame_size` bytes. */
struct frame_shape shape_in_prologue(const uint8_t *at, size_t since_entry, uint32_t frame_size);
/* Anywhere after that. */
struct frame_shape shape_in_body(const uint8_t *at);
/* In a stub that keeps a frame pointer. */
struct frame_shape shape_in_stub(const uint8_t *at);

/* The offset at which one of the interpreter's method entries begins the frame, or `size`. */
size_t find_frame_start(const uint8_t *code, size_t size);
/* In such an entry; the distance is negative before that offset. */
struct frame_shape shape_in_method_entry(const uint8_t *at, int64_t since_frame_start);
struct frame_shape shape_in_interpreter(const uint8_t *at);

#endif
