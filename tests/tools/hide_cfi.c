/* hide_cfi FOLDER STOPS PROGRAM...: stops a program so many times, and from each stop takes a few
 * single steps. Every sample is unwound twice: over the program's files, and over copies of them in
 * FOLDER that have no CFI. Prints each pair of stacks that differ, and at the end
 * "stacks N whole N wrong N misplaced N": those whole by the CFI, those also whole without it,
 * those that without it have a frame which the CFI does not give, and those whose leaf, in the
 * program itself, is then in a function with another start. */
#include "../support/print_stack.h"
#include "../support/traced.h"

#include <symtop/cfi.h>
#include <symtop/memory.h>

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEPS_PER_STOP 8
#define RUN_MICROSECONDS 100

struct unwinding {
    struct object_store *store;
    struct address_space *space;
    struct unwinder *unwinder;
};

struct comparison {
    pid_t pid;
    const char *folder;
    struct unwinding with, without;
    size_t stacks, whole, wrong, misplaced;
};

static void hide_tables(char *bytes, size_t size)
{
    static const char *const sections[] = {".eh_frame", ".debug_frame", ".gnu_debuglink"};
    Elf *elf = elf_memory(bytes, size);
    GElf_Ehdr file;
    GElf_Phdr segment;
    GElf_Shdr names;
    if (!gelf_getehdr(elf, &file) || !gelf_getshdr(elf_getscn(elf, file.e_shstrndx), &names))
        abort();
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            memset(bytes + file.e_phoff + (size_t)i * file.e_phentsize, 0, sizeof segment.p_type);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (char *name; (name = memmem(bytes + names.sh_offset, names.sh_size, sections[i],
                                        strlen(sections[i])));)
            name[1] = 'x';
    elf_end(elf);
}

static struct stat copy_without_cfi(const char *path, const char *copy)
{
    int from = open(path, O_RDONLY), to = open(copy, O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct stat status;
    if (fstat(from, &status) < 0 || sendfile(to, from, NULL, (size_t)status.st_size) < 0)
        abort();
    char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, to, 0);
    hide_tables(bytes, (size_t)status.st_size);
    munmap(bytes, (size_t)status.st_size);
    fstat(to, &status);
    close(from);
    close(to);
    return status;
}

static void map_copy(struct comparison *comparison, const struct mapping *mapping)
{
    struct object_segment segment = {0};
    uint64_t last = mapping->end - mapping->bias - 1, address = mapping->start - mapping->bias;
    while (address < last && !object_segment_at(mapping->object, address, &segment))
        address++;
    if (address == last)
        return;
    char *copy = mem_printf("%s/%s", comparison->folder, object_name(mapping->object));
    struct stat status = copy_without_cfi(object_path(mapping->object), copy);
    struct mmap_record record = {.start = mapping->start,
                                 .size = mapping->end - mapping->start,
                                 .file_offset = mapping->start - mapping->bias - segment.address +
                                                segment.file_offset,
                                 .major = major(status.st_dev),
                                 .minor = minor(status.st_dev),
                                 .inode = status.st_ino,
                                 .executable = true,
                                 .path = copy};
    address_space_add(comparison->without.space, &record, 0);
    free(copy);
}

static void read_mappings(struct comparison *comparison)
{
    size_t count;
    address_space_read_procfs(comparison->with.space, 0);
    const struct mapping *mappings = address_space_mappings(comparison->with.space, &count);
    for (size_t i = 0; i < count; i++)
        if (mappings[i].object && *object_path(mappings[i].object) == '/' &&
            !address_space_find(comparison->without.space, mappings[i].start, 0))
            map_copy(comparison, &mappings[i]);
}

static uint64_t function_start(struct frame frame)
{
    uint64_t start = 0, end;
    object_function_at(frame.object, frame.address, &start, &end);
    return start;
}

static void compare(struct comparison *comparison)
{
    struct record sample = traced_sample(comparison->pid);
    struct unwinding *with = &comparison->with, *without = &comparison->without;
    struct unwound_stack right = unwind_sample(with->unwinder, &sample, with->space);
    if (right.cut == CUT_NO_MAPPING)
        read_mappings(comparison);
    if (right.cut || *object_path(right.frames[0].object) != '/') /* the vDSO has no copy */
        return;
    struct unwound_stack derived = unwind_sample(without->unwinder, &sample, without->space);
    bool is_wrong =
        derived.depth > right.depth || (!derived.cut && derived.depth < right.depth) ||
        memcmp(derived.addresses, right.addresses, derived.depth * sizeof(uint64_t)) != 0;
    comparison->stacks++;
    comparison->whole += !derived.cut;
    comparison->wrong += is_wrong;
    /* The assembly of libraries has functions that run on into others. */
    if (!strstr(object_name(right.frames[0].object), ".so") &&
        function_start(derived.frames[0]) != function_start(right.frames[0])) {
        comparison->misplaced++;
        printf("start of %s+%#lx: %#lx\n", object_name(right.frames[0].object),
               function_start(right.frames[0]), function_start(derived.frames[0]));
    }
    if (!is_wrong && !derived.cut)
        return;
    size_t last = 0;
    while (last + 1 < MIN(derived.depth, right.depth) &&
           derived.addresses[last + 1] == right.addresses[last + 1])
        last++;
    printf("%s after %s+%#lx: ", is_wrong ? "wrong" : "cut", object_name(right.frames[last].object),
           right.frames[last].address);
    print_stack(without->store, derived);
    fputs("    by the CFI: ", stdout);
    print_stack(with->store, right);
}

static bool has_stopped(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
}

static struct unwinding unwinding_new(pid_t pid)
{
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    return (struct unwinding){store, address_space_new(store, pid),
                              unwinder_new(store, UNWIND_AUTO)};
}

static void unwinding_free(struct unwinding unwinding)
{
    unwinder_free(unwinding.unwinder);
    address_space_free(unwinding.space);
    object_store_free(unwinding.store);
}

int main(int argc, char **argv)
{
    pid_t pid = argc > 3 ? traced_start(argv + 3) : -1;
    if (pid < 0)
        return 1;
    struct comparison comparison = {pid, argv[1], .with = unwinding_new(pid),
                                    .without = unwinding_new(pid)};
    bool is_alive = true;
    for (long i = 0; is_alive && i < strtol(argv[2], NULL, 10) * STEPS_PER_STOP; i++) {
        if (i % STEPS_PER_STOP) {
            ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
        } else {
            ptrace(PTRACE_CONT, pid, NULL, NULL);
            usleep(RUN_MICROSECONDS);
            tgkill(pid, pid, SIGSTOP);
        }
        is_alive = has_stopped(pid);
        if (is_alive)
            compare(&comparison);
    }
    printf("stacks %zu whole %zu wrong %zu misplaced %zu\n", comparison.stacks, comparison.whole,
           comparison.wrong, comparison.misplaced);
    if (is_alive && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    unwinding_free(comparison.with);
    unwinding_free(comparison.without);
    return 0;
}
