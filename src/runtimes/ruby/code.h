/* Finds what a stripped Ruby does not export, from the x86-64 code of functions that it does. All
 * addresses are ELF addresses, and the caller checks the results against the process. */
#ifndef SYMTOP_RUBY_CODE_H
#define SYMTOP_RUBY_CODE_H

#include <symtop/objects.h>

#define MAX_DATA_REFERENCES 32

/* The data that the start of an exported function refers to, or that of a function which it jumps
 * to or calls. Returns how many addresses. */
size_t ruby_code_data_references(struct object *object, const char *function,
                                 uint64_t addresses[MAX_DATA_REFERENCES]);

/* The function that an exported one ends by calling, or 0. */
uint64_t ruby_code_last_callee(struct object *object, const char *function);

enum ruby_tls_access {
    RUBY_TLS_UNKNOWN,
    RUBY_TLS_BY_MODULE,     /* the GOT holds the module and an offset, to which `offset` is added */
    RUBY_TLS_BY_GOT_OFFSET, /* the GOT holds the offset from the thread pointer */
    RUBY_TLS_BY_OFFSET,     /* `offset` is from the thread pointer */
};

struct ruby_tls_load {
    enum ruby_tls_access access;
    uint64_t got_entry;
    int64_t offset;
};

/* How an exported function reaches the first thread-local variable that it reads. */
struct ruby_tls_load ruby_code_tls_load(struct object *object, const char *function);

#endif
