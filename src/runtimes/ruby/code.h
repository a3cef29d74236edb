/* Finds what Ruby does not export, from its x86-64 code. The caller checks the results against the
 * process. */
#ifndef SYMTOP_RUBY_CODE_H
#define SYMTOP_RUBY_CODE_H

#include <symtop/objects.h>

#define MAX_DATA_REFERENCES 32

/* The start of a function, by ELF address. */
struct ruby_code {
    uint64_t address;
    size_t size;
    uint8_t bytes[320];
};

/* Empty where the object does not export it. */
struct ruby_code ruby_code_of(struct object *object, const char *function);

/* The data that an exported function refers to, or a function which it jumps to or calls. Returns
 * how many addresses. */
size_t ruby_code_data_references(struct object *object, const char *function,
                                 uint64_t addresses[MAX_DATA_REFERENCES]);

/* The function that this one ends by calling, or 0. */
uint64_t ruby_code_last_callee(const struct ruby_code *code);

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

/* How the function finds the first thread-local variable that it reads. */
struct ruby_tls_load ruby_code_tls_load(const struct ruby_code *code);

#endif
