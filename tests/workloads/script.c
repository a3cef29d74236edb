/* script COMMAND ARGUMENT...: does in turn what programs do to their code. Times are CPU seconds.
 *
 *   open LIBRARY, memfd LIBRARY   loads a library built from plugin.c; prints entry()'s address
 *   run TIME, close -             calls the last library; unloads it
 *   jit TIME                      runs generated code at 0x10000000
 *   remap TIME                    copies own text onto anonymous huge pages, and runs there
 *   bpf TIME                      runs a BPF program
 *   altstack TIME, fiber TIME     works in a handler on a stack of its own; in a coroutine
 *   fork -                        goes on in a child
 *   shell COMMAND                 runs it, with PID set to this process's
 *   say WORD                      prints it */
#include "spin.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define HUGE_PAGE (2 << 20)
#define OTHER_STACK_SIZE 65536

static void *library;
static double duration;
static char other_stack[OTHER_STACK_SIZE];

static void check(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static int has_time(double start)
{
    return seconds(CLOCK_THREAD_CPUTIME_ID) - start < duration;
}

static void do_open(const char *path)
{
    library = dlopen(path, RTLD_NOW);
    check(library != NULL, path);
    printf("%p\n", dlsym(library, "entry"));
}

static void do_memfd(const char *path)
{
    char link[32];
    int fd = memfd_create("plugin", 0);
    check(sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30) > 0, path);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    do_open(link);
}

static void *map_anonymous(void *address, size_t size, int protection)
{
    void *pages = mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    check(pages != MAP_FAILED, "mmap");
    return pages;
}

/* Its array makes every compiler give it a frame. */
__attribute__((section("copied"), aligned(4096), no_stack_protector)) LEAF void copied_loop(void)
{
    volatile long counts[32];
    for (counts[0] = 0; counts[0] < 200000;)
        counts[0]++;
}
extern char __start_copied[], __stop_copied[];

LEAF void repeat(void (*code)(void))
{
    for (double start = seconds(CLOCK_THREAD_CPUTIME_ID); has_time(start);)
        code();
}

static void *place_copied_loop(void *address, size_t size)
{
    char bytes[4096];
    size_t length = (size_t)(__stop_copied - __start_copied);
    length = length < sizeof bytes ? length : sizeof bytes;
    memcpy(bytes, __start_copied, length);
    char *code = memcpy(map_anonymous(address, size, PROT_READ | PROT_WRITE), bytes, length);
    madvise(code, size, MADV_HUGEPAGE);
    check(mprotect(code, size, PROT_READ | PROT_EXEC) == 0, "mprotect");
    __builtin___clear_cache(code, code + length);
    return code;
}

static void do_jit(void)
{
    static void *code;
    if (!code)
        code = place_copied_loop((void *)0x10000000, 4096);
    repeat((void (*)(void))code);
}

/* The tests have the linker give the section a huge page of its own. */
static void do_remap(void)
{
    check((uintptr_t)__start_copied % HUGE_PAGE == 0, "alignment");
    place_copied_loop(__start_copied, HUGE_PAGE);
    repeat(copied_loop);
}

static void do_bpf(void)
{
    static struct bpf_insn code[2000] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < 1999; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 77};
    code[1999].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr load, test;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = 2000;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "GPL";
    memcpy(load.prog_name, "multiply", sizeof "multiply");
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    check(fd >= 0, "bpf");
    test.test.prog_fd = (uint32_t)fd;
    test.test.data_in = (uintptr_t)other_stack;
    test.test.data_size_in = 64;
    test.test.repeat = 1000;
    for (double start = seconds(CLOCK_THREAD_CPUTIME_ID); has_time(start);)
        check(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof test) == 0, "bpf");
}

LEAF void on_other_stack(int unused)
{
    (void)unused;
    spin(duration);
}

static void do_altstack(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_other_stack, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

static void do_fiber(void)
{
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    fiber.uc_link = &back;
    makecontext(&fiber, (void (*)(void))on_other_stack, 1, 0);
    swapcontext(&back, &fiber);
}

static void do_fork(void)
{
    int status;
    if (fork() > 0)
        exit(wait(&status) < 0 || status);
}

static void do_shell(const char *command)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("PID", pid, 1);
    check(system(command) == 0, command);
}

static void do_say(const char *word)
{
    puts(word);
}

static void do_run(void)
{
    ((double (*)(double))dlsym(library, "entry"))(duration);
}

static void do_close(void)
{
    dlclose(library);
}

static const struct {
    const char *name;
    void (*plain)(void), (*with_text)(const char *);
} commands[] = {
    {"open", NULL, do_open},         {"memfd", NULL, do_memfd}, {"shell", NULL, do_shell},
    {"say", NULL, do_say},           {"run", do_run, NULL},     {"close", do_close, NULL},
    {"jit", do_jit, NULL},           {"remap", do_remap, NULL}, {"bpf", do_bpf, NULL},
    {"altstack", do_altstack, NULL}, {"fiber", do_fiber, NULL}, {"fork", do_fork, NULL},
};

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    for (int i = 1; i + 1 < argc; i += 2) {
        size_t which = 0;
        while (strcmp(commands[which].name, argv[i]) != 0)
            check(++which < sizeof commands / sizeof *commands, argv[i]);
        duration = atof(argv[i + 1]);
        if (commands[which].plain)
            commands[which].plain();
        else
            commands[which].with_text(argv[i + 1]);
    }
}
