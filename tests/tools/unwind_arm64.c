/* unwind_arm64 ELF PC LR FP WORD...: unwinds a made-up arm64 sample on any host, by each
 * unwinder. The file lies at its own addresses, and the words at STACK. */
#include "../support/print_stack.h"

#include <symtop/memory.h>

#define STACK 0x7000000
#define JIT 0x50000
#define MAX_WORDS 128

enum {
    FP = 29,
    LR,
    SP,
    PC,
    REGISTER_COUNT
};

int main(int argc, char **argv)
{
    if (argc < 5 || argc > 5 + MAX_WORDS)
        return 2;
    uint64_t registers[REGISTER_COUNT] = {[SP] = STACK}, stack[MAX_WORDS] = {0};
    registers[PC] = strtoull(argv[2], NULL, 0);
    registers[LR] = strtoull(argv[3], NULL, 0);
    registers[FP] = strtoull(argv[4], NULL, 0);
    for (int i = 5; i < argc; i++)
        stack[i - 5] = strtoull(argv[i], NULL, 0);

    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    struct address_space *space = address_space_new(store, 1);
    struct mmap_record mmap = {.start = 0x10000,
                               .size = 0x10000,
                               .file_offset = 0x10000,
                               .executable = true,
                               .path = argv[1]};
    address_space_add(space, &mmap, 0);
    mmap.start = JIT;
    mmap.path = "//anon";
    address_space_add(space, &mmap, 0);
    struct record record = {
        .misc = PERF_RECORD_MISC_USER,
        .sample = {.registers = registers,
                   .register_abi = PERF_SAMPLE_REGS_ABI_64,
                   .register_mask = (UINT64_C(1) << REGISTER_COUNT) - 1,
                   .stack = (const uint8_t *)stack,
                   .stack_size = sizeof stack,
                   .stack_capacity = sizeof stack},
    };
    for (enum unwind_method method = UNWIND_AUTO; method <= UNWIND_LIBUNWIND; method++) {
        struct unwinder *unwinder = unwinder_new(store, method);
        print_stack(store, unwind_sample(unwinder, &record, space));
        unwinder_free(unwinder);
    }
    address_space_free(space);
    object_store_free(store);
    return 0;
}
