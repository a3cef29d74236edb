/* Capstone, loaded at its first use: its tables take 4 MB once relocated, and most runs decode no
 * instruction. */
#ifndef SYMTOP_CAPSTONE_LIBRARY_H
#define SYMTOP_CAPSTONE_LIBRARY_H

#include <capstone.h>

#define CAPSTONE_FUNCTIONS(X)                                                                      \
    X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm) X(cs_disasm_iter)

struct capstone_library {
#define CAPSTONE_DECLARE(name) __typeof__(name) *(name);
    CAPSTONE_FUNCTIONS(CAPSTONE_DECLARE)
};

/* Thread-safe. Where the library is missing, cs_open() fails and the rest must not be called. */
const struct capstone_library *capstone(void);
/* Whether it has been needed and could not be loaded. */
bool capstone_was_missed(void);

#endif
