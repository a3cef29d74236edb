#include <symtop/fatal.h>

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_HOOKS 4

static void (*_Atomic hooks[MAX_HOOKS])(void);
static atomic_size_t hook_count;

void fatal_add_hook(void (*hook)(void))
{
    size_t index = hook_count++;
    if (index < MAX_HOOKS)
        hooks[index] = hook;
}

void fatal_run_hooks(void)
{
    for (size_t i = 0; i < MAX_HOOKS; i++) {
        void (*hook)(void) = atomic_exchange(&hooks[i], NULL);
        if (hook)
            hook();
    }
}

void fatal(const char *cause)
{
    /* Memory runs out for every thread at once, and none may exit while the first cleans up. */
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    fatal_run_hooks();
    fprintf(stderr, "symtop: %s\n", cause);
    _exit(1);
}
