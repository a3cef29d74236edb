#include <symtop/error.h>
#include <symtop/memory.h>
#include <symtop/text.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static void (*_Atomic hooks[4])(void);
static atomic_size_t hook_count;

int error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return -code;
}

void message(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "symtop: %s\n", text_clean(text));
}

void fatal_add_hook(void (*hook)(void))
{
    size_t index = hook_count++;
    if (index < COUNT_OF(hooks))
        hooks[index] = hook;
}

void fatal_run_hooks(void)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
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
    message("%s", cause);
    _exit(1);
}
