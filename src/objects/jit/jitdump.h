/* The names in a jit-PID.dump file, whose format is specified in the kernel's
 * tools/perf/Documentation/jitdump-specification.txt. Its code and lines are passed over. */
#ifndef OBJECTS_JIT_JITDUMP_H
#define OBJECTS_JIT_JITDUMP_H

#include <stddef.h>
#include <stdint.h>

struct jitdump_code {
    uint64_t start, size;
    const char *name;    /* NULL for code that was moved */
    uint64_t moved_from; /* its start until then */
};

typedef void jitdump_visitor(void *context, const struct jitdump_code *code);

/* Parses a piece of a file, which begins at `offset`: 0, or where the last call left off. `left` is
 * how much of the file follows that. A record counts once the file holds all of it. Returns the
 * bytes to advance by, which may be more than `size`; 0 if more must be written first; or -EINVAL
 * for a file of another kind. */
int64_t jitdump_parse(const void *bytes, size_t size, uint64_t offset, uint64_t left,
                      jitdump_visitor *visit, void *context);

#endif
