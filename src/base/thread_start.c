#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <signal.h>
#include <string.h>

#define SIGNAL_STACK_SIZE 65536

struct start {
    void *(*run)(void *);
    void *argument;
};

bool thread_use_signal_stack(void *bytes, size_t size)
{
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE &&
           sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = size}, NULL) == 0;
}

static void *run_thread(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    void *signal_stack = mem_resize(NULL, SIGNAL_STACK_SIZE, 1);
    bool is_used = thread_use_signal_stack(signal_stack, SIGNAL_STACK_SIZE);
    void *result = start.run(start.argument);
    if (is_used)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(signal_stack);
    return result;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    struct start *start = mem_zalloc(1, sizeof *start);
    *start = (struct start){run, argument};
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int failure = pthread_create(thread, NULL, run_thread, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        free(start);
    else
        pthread_setname_np(*thread, name);
    return -failure;
}

int thread_start_failure(int result, struct error *error)
{
    return error_set(error, -result, "cannot start a thread: %s; raise ulimit -u",
                     strerror(-result));
}
