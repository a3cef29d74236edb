/* lives KIND [ARGUMENTS]: the odd ways in which a process can live. Each is described at its
 * function. A program to execute is given by its path and arguments. */
#include "spin.h"

#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

LEAF void before(void)
{
    spin(0.2);
}
LEAF void after(void)
{
    spin(0.3);
}
LEAF void forever(void)
{
    spin(120);
}

static void await_go(void)
{
    char go;
    if (read(STDIN_FILENO, &go, 1) < 0)
        exit(1);
}

static void *run_after(void *unused)
{
    await_go();
    after();
    return unused;
}

/* The main thread exits at once, and another works after a byte or the end of stdin. */
static int orphaned_thread(char **unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_after, unused);
    pthread_exit(NULL);
}

static void *execute(void *program)
{
    before();
    execv(*(char **)program, program);
    exit(1);
}

static int exec_from_thread(char **program)
{
    pthread_t thread;
    pthread_create(&thread, NULL, execute, program);
    return pause();
}

static int vfork_and_exec(char **program)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is being tested. */
    if (vfork() == 0) {
        execv(program[0], program);
        _exit(1);
    }
    wait(NULL);
    after();
    return 0;
}

/* Exits with status 7, leaving a grandchild at work. */
static int daemonise(char **unused __attribute__((unused)))
{
    if (fork())
        return 7;
    setsid();
    if (fork() == 0)
        after();
    return 0;
}

static pid_t fork_as(pid_t pid)
{
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

/* A child works and exits. Prints its pid; then a second child of that pid runs the program or,
 * without one, it waits for the end of stdin. */
static int reuse_pid(char **program)
{
    await_go();
    pid_t pid = fork();
    if (pid == 0) {
        before();
        return 0;
    }
    wait(NULL);
    printf("%d\n", pid);
    fflush(stdout);
    if (!program[0])
        await_go();
    else if (fork_as(pid) == 0)
        execv(program[0], program);
    wait(NULL);
    return 0;
}

/* Works under the pid that stdin names. */
static int take_pid(char **unused __attribute__((unused)))
{
    char line[32];
    pid_t child = fgets(line, sizeof line, stdin) ? fork_as(atoi(line)) : -1;
    if (child == 0)
        after();
    wait(NULL);
    return child < 0;
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* After a byte on stdin: spawns more threads than any ring has room to tell of, then a child that
 * runs the program, and prints a line. */
static int storm(char **program)
{
    await_go();
    for (int i = 0; i < 12000; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
            pthread_join(thread, NULL);
    }
    if (fork() == 0)
        execv(program[0], program);
    puts("done");
    fflush(stdout);
    wait(NULL);
    return 0;
}

static void *run_forever(void *unused)
{
    pthread_setname_np(pthread_self(), "second");
    forever();
    return unused;
}

/* Two threads that work without end. */
static int pair(char **unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_forever, unused);
    forever();
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*live)(char **);
    } kinds[] = {{"orphaned-thread", orphaned_thread},
                 {"exec-from-thread", exec_from_thread},
                 {"vfork", vfork_and_exec},
                 {"daemonise", daemonise},
                 {"reuse-pid", reuse_pid},
                 {"take-pid", take_pid},
                 {"storm", storm},
                 {"pair", pair}};
    for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0)
            return kinds[i].live(argv + 2);
    return 2;
}
