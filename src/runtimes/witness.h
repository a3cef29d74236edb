/* Finds the function that a sample shows to have been running, among those that reads have seen. */
#ifndef RUNTIMES_WITNESS_H
#define RUNTIMES_WITNESS_H

#include "functions.h"
#include "known_code.h"

#include <symtop/clock.h>
#include <symtop/process_memory.h>

/* A function that is first seen after a sample may have taken another's address in between. It is
 * trusted with that sample once it has lasted this long. */
#define WITNESS_PROBATION_NS (50 * NS_PER_MS)

/* A function that the sample shows to have been running. */
struct witness {
    const struct code_entry *entry;
    uint64_t address; /* NO_OFFSET past its start where the instruction is unknown */
};

enum evidence {
    NO_WITNESSES,
    WITNESS_UNCLEAR,
    WITNESS_FOUND,
};

struct witness_search {
    const struct splice *splice;
    uint64_t time; /* of the sample */
    struct known_code *known;
    struct functions *functions;
    const struct function_source *source; /* with the thread's last chain */
    const struct process_memory *memory;  /* the source's */
    bool is_read_fresh;                   /* that chain was read just after the sample */
    bool is_still_blocked;                /* the thread has not moved since the sample */
};

/* The witness starts zeroed. */
enum evidence witness_find(const struct witness_search *search, struct witness *witness);

#endif
