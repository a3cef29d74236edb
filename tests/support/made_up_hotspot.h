/* A small HotSpot VM in made-up memory, with its tables, and one thread. The call stub has called
 * shop.Main.main, which is interpreted, and that the compiled shop.Cart.total, in which
 * shop.Item.price is inlined. */
#ifndef TESTS_MADE_UP_HOTSPOT_H
#define TESTS_MADE_UP_HOTSPOT_H

#include "../../src/runtimes/hotspot/frames.h"

#define MADE_UP_STACK UINT64_C(0x7ff00000)

enum made_up_field {
#define X(name, ...) FIELD_##name,
    HOTSPOT_FIELDS(X)
#undef X
};

/* In the order of a sample's. */
struct made_up_registers {
    uint64_t ax, bx, di, bp, sp, ip, r11, r13;
};

struct made_up_vm {
    struct remote remote;
    uint8_t bytes[1 << 16]; /* an address is an offset */
    uint64_t used, exports, heap;
    unsigned major;
    uint64_t main, nmethod, code; /* a Method, a blob, and its instructions */
    struct made_up_registers registers;
    uint64_t stack[64];
};

/* Offsets in `code`. */
enum {
    MADE_UP_BODY = 12,
    MADE_UP_CALL_RETURN = 21, /* it is in the inlined method */
    MADE_UP_DEOPT_HANDLER = 64,
};

void made_up_vm_build(struct made_up_vm *vm, unsigned major);
void made_up_vm_set(struct made_up_vm *vm, uint64_t base, enum made_up_field field, uint64_t value);
/* Its first bytecode is on `line`, and its fourth 300 lines further on. */
uint64_t made_up_method(struct made_up_vm *vm, const char *class, const char *name, unsigned line);

/* As hotspot_layout_read(). */
int made_up_vm_open(struct made_up_vm *vm, struct hotspot_layout *layout);
/* Writes "name:line;" for each function from the leaf on, and "?;" for a frame that has none. */
enum stack_cut made_up_vm_unwind(struct made_up_vm *vm, struct hotspot_process *process,
                                 uint64_t time, uint64_t read_at, char *text, size_t size);

#endif
