/* Runs at each sample. For a listed thread, it writes into the ring the part of the stack that the
 * kernel's copy will lack. A counter takes one program, so it then hands over to any other. It uses
 * no kernel structure's layout, as reading BTF would make it several times slower to load. */
#include "copier_protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only such programs read user memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define KEEP_SAMPLE 1
/* 250 MB a second for each CPU: the deepest stack at the default rate. */
#define NS_PER_BYTE 4
#define MOST_SAVED_BYTES (4 << 20)
#define MAX_CHUNKS (MAX_COPIED_STACK / CHUNK_PAGE / CHUNK_PAGES)

const volatile struct copier_settings settings = {0};

/* symtop creates the maps, and so decides their sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, uint32_t);
    __type(value, uint64_t); /* the top of its stack, or 0 */
} deep_threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct stack_chunk);
} chunks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct copy_budget);
} budgets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} outputs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} next_programs SEC(".maps");

static __always_inline uint32_t current_tid(void)
{
    if (!settings.pid_namespace_inode)
        return (uint32_t)bpf_get_current_pid_tgid();
    struct bpf_pidns_info ids = {0};
    bpf_get_ns_current_pid_tgid(settings.pid_namespace_device, settings.pid_namespace_inode, &ids,
                                sizeof ids);
    return ids.pid;
}

static __always_inline uint64_t user_stack_pointer(void)
{
    uint64_t pointer = 0;
    const char *registers = (const char *)bpf_task_pt_regs(bpf_get_current_task_btf());
    bpf_probe_read_kernel(&pointer, sizeof pointer, registers + settings.stack_pointer_offset);
    return pointer;
}

/* Half a stack is of no use, so a copy that begins may overdraw the budget. */
static __always_inline int can_afford(struct copy_budget *budget)
{
    uint64_t now = bpf_ktime_get_ns();
    budget->bytes += (int64_t)((now - budget->time) / NS_PER_BYTE);
    budget->time = now;
    if (budget->bytes > MOST_SAVED_BYTES)
        budget->bytes = MOST_SAVED_BYTES;
    return budget->bytes > 0 && budget->unread < settings.most_unread;
}

/* A global function, so that the verifier checks it once. Returns the bytes that it read. */
__attribute__((noinline)) int fill_chunk(uint64_t address, uint64_t end)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    struct stack_chunk *chunk = bpf_map_lookup_elem(&chunks, &cpu);
    uint64_t size = 0;
    while (chunk && size < sizeof chunk->bytes && address + size < end &&
           bpf_probe_read_user(chunk->bytes + size, CHUNK_PAGE, (void *)(address + size)) == 0)
        size += CHUNK_PAGE;
    return (int)size;
}

static __always_inline void copy_stack(void *context, uint64_t top)
{
    uint32_t cpu = bpf_get_smp_processor_id(), output = settings.first_output + cpu;
    uint64_t pointer = user_stack_pointer(), end = pointer + MAX_COPIED_STACK;
    uint32_t last_end = CHUNK_AT_LIMIT;
    if (top > pointer && top <= end) {
        end = top;
        last_end = CHUNK_AT_TOP;
    }
    struct stack_chunk *chunk = bpf_map_lookup_elem(&chunks, &cpu);
    struct copy_budget *budget = bpf_map_lookup_elem(&budgets, &output);
    if (!chunk || !budget || end <= pointer + settings.kernel_copy)
        return;

    chunk->magic = CHUNK_MAGIC;
    struct chunk_header *header = &chunk->header;
    *header = (struct chunk_header){pointer, (pointer + settings.kernel_copy) & ~(CHUNK_PAGE - 1),
                                    1, CHUNK_OVER_BUDGET};
    if (!can_afford(budget)) {
        bpf_perf_event_output(context, &outputs, output, &chunk->magic,
                              sizeof chunk->magic + sizeof *header);
        return;
    }
    for (uint64_t i = 0; i < MAX_CHUNKS; i++) {
        uint64_t size = (uint32_t)fill_chunk(header->address, end);
        /* Keeps the compiler from dropping the check that the verifier needs. */
        __asm__ volatile("" : "+r"(size));
        if (size > sizeof chunk->bytes)
            return;
        header->end = header->address + size >= end ? last_end
                      : size < sizeof chunk->bytes  ? CHUNK_AT_FAULT
                                                    : CHUNK_MORE;
        budget->bytes -= (int64_t)size;
        budget->unread += size;
        if (bpf_perf_event_output(context, &outputs, output, &chunk->magic,
                                  sizeof chunk->magic + sizeof *header + size) < 0 ||
            header->end != CHUNK_MORE)
            return;
        header->address += size;
        header->is_first = 0;
    }
}

SEC("perf_event")
int symtop_copy_stack(void *context)
{
    uint32_t tid = current_tid();
    const uint64_t *top = bpf_map_lookup_elem(&deep_threads, &tid);
    if (top)
        copy_stack(context, *top);
    bpf_tail_call(context, &next_programs, settings.ring_set);
    return KEEP_SAMPLE;
}
