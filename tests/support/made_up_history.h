/* A profile filled by hand, over objects that have names and no code. */
#ifndef TESTS_MADE_UP_HISTORY_H
#define TESTS_MADE_UP_HISTORY_H

#include <symtop/clock.h>
#include <symtop/query.h>
#include <symtop/string_pool.h>

#define MADE_UP_ORIGIN (1000 * NS_PER_S)
#define MADE_UP_PERIOD NS_PER_MS
#define MADE_UP_FUNCTION_SIZE 0x100

struct made_up_history {
    struct object_store *store;
    struct profile *profile;
    struct object *program, *library, *kernel, *jit;
    struct string_pool names;
};

/* There are two events: cpu-clock and page-faults. */
void made_up_open(struct made_up_history *history, uint64_t max_memory, bool wall);
void made_up_close(struct made_up_history *history);

/* The start of a function. "k_..." lies in "[kernel]", "lib_..." in "lib.so", "j_..." in "[jit]"
 * and the rest in "program". "anon..." has no symbol, and "py_..." is a script's. */
struct frame made_up_frame(struct made_up_history *history, const char *name);

/* One running sample of thread 1, "main", at this many milliseconds from the origin. */
struct batch_sample made_up_sample(uint64_t ms);
/* The stack is given as "outermost;...;leaf". */
void made_up_add(struct made_up_history *history, struct batch_sample sample, const char *stack);
/* A live thread whose tid is its serial plus 100, and likewise its pid. */
struct thread_update made_up_thread(uint32_t thread, uint32_t process, const char *name);
void made_up_announce(struct made_up_history *history, struct thread_update update);

/* NULL if there is none. */
const struct row *made_up_row(const struct table *table, const char *function);
/* The function must have been sampled. */
const struct function *made_up_function(struct made_up_history *history, const char *name);

#endif
