/* Made-up registers, call chains and stacks, over this process's own code. */
#include <symtop/cursor.h>
#include <symtop/memory.h>
#include <symtop/unwind.h>

#include <sys/auxv.h>
#include <unistd.h>

#define STACK UINT64_C(0x7ff000000)
#define JIT UINT64_C(0x10000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct object_store *store;
static struct address_space *space;
static struct unwinder *unwinders[2];
static struct mapping code[5];

static void set_up(void)
{
    store = object_store_new(&(struct object_store_options){0});
    space = address_space_new(store, getpid());
    address_space_read_procfs(space, 0);
    address_space_add(
        space, &(struct mmap_record){.start = JIT, .size = 4096, .executable = true, .path = ""},
        0);
    uint64_t inside[] = {(uintptr_t)set_up, (uintptr_t)getppid, getauxval(AT_BASE) + 0x2000,
                         getauxval(AT_SYSINFO_EHDR), JIT};
    for (size_t i = 0; i < COUNT_OF(code); i++)
        code[i] = *address_space_find(space, inside[i], 0);
    unwinders[0] = unwinder_new(store, UNWIND_AUTO);
    unwinders[1] = unwinder_new(store, UNWIND_LIBUNWIND);
}

/* Four bytes make a word that is likely to mean something. */
static uint64_t word_from(uint32_t choice)
{
    uint64_t kind = choice & 15, value = choice >> 4;
    if (kind < 2 * COUNT_OF(code))
        return code[kind / 2].start + value % (code[kind / 2].end - code[kind / 2].start);
    if (kind < 14)
        return STACK + value % 512 * 8;
    return kind == 14 ? value : -value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!store)
        set_up();
    struct cursor input = cursor_over(data, size);
    uint8_t choices = cursor_u8(&input), chain_length = cursor_u8(&input) % 8;
    uint64_t mask = choices & 1 ? cursor_u64(&input) : unwind_register_mask();
    size_t fixed = (size_t)__builtin_popcountll(mask) + chain_length,
           count = fixed + input.left / 4;
    uint64_t *words = mem_zalloc(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = word_from(cursor_u32(&input));
    struct record record = {
        .misc = choices >> 1 & PERF_RECORD_MISC_CPUMODE_MASK,
        .sample = {.callchain = words,
                   .callchain_length = chain_length,
                   .registers = words + chain_length,
                   .register_mask = mask,
                   .register_abi = choices & 16 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
                   .stack = (const uint8_t *)(words + fixed),
                   .stack_size = (count - fixed) * sizeof *words,
                   .stack_capacity = choices & 32 ? 0 : 4096},
    };
    for (size_t i = 0; i < COUNT_OF(unwinders); i++) {
        struct unwound_stack stack =
            choices & 64 && count >= 2
                ? unwind_snapshot(unwinders[i],
                                  &(struct stack_snapshot){words[0], words[1], words,
                                                           count * sizeof *words, 4096, 0},
                                  space, 0)
                : unwind_sample(unwinders[i], &record, space);
        if (!stack.depth || stack.depth > MAX_STACK_DEPTH || stack.cut >= STACK_CUT_COUNT ||
            !stack.frames[stack.depth - 1].object)
            abort();
    }
    free(words);
    return 0;
}
