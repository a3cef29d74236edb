/* Runs at each sample. If the process has a runtime, it prepares a walk and hands over to that
 * runtime's walker. The same object serves every processor. */
#include "../../bpf/kernel_types.bpf.h"
#include "maps.bpf.h"

#include <bpf/bpf_core_read.h>

/* Captures are sent again in each epoch, since symtop forgets functions that it has not met lately.
 * A ring that is overwritten holds few samples, so there an epoch is a number of notes. */
#define EPOCH_NS_SHIFT 32
#define EPOCH_NOTES_SHIFT 4

/* The start of the context on x86-64. */
struct x86_registers {
    uint64_t r15, r14, others[15], cs;
};

const volatile struct dispatch_settings settings = {0};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct image_key);
    __type(value, struct image_entry);
} images SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} walkers SEC(".maps");

static __always_inline void take_registers(struct walk *walk, struct task_struct *task,
                                           const volatile struct x86_registers *registers)
{
    walk->thread_pointer = walk->registers[0] = walk->registers[1] = 0;
    if (bpf_core_field_exists(task->thread.fsbase)) {
        walk->thread_pointer = BPF_CORE_READ(task, thread.fsbase);
        if (registers->cs & 3) {
            walk->registers[0] = registers->r14;
            walk->registers[1] = registers->r15;
        }
    } else if (bpf_core_field_exists(task->thread.uw.tp_value)) {
        walk->thread_pointer = BPF_CORE_READ(task, thread.uw.tp_value);
    }
}

SEC("perf_event")
int symtop_dispatch(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!mm)
        return KEEP_SAMPLE;
    struct image_key key = {BPF_CORE_READ(mm, start_code), BPF_CORE_READ(mm, end_code),
                            BPF_CORE_READ(mm, start_stack), BPF_CORE_READ(mm, start_brk)};
    const struct image_entry *image = bpf_map_lookup_elem(&images, &key);
    struct cpu_scratch *scratch = own_scratch();
    if (!image || !scratch)
        return KEEP_SAMPLE;

    struct walk *walk = &scratch->walk;
    uint64_t ids = bpf_get_current_pid_tgid();
    __builtin_memcpy(walk->layout, image->layout, sizeof walk->layout);
    __builtin_memset(walk->cursor, 0, sizeof walk->cursor);
    __builtin_memset(&walk->frame, 0, sizeof walk->frame);
    take_registers(walk, task, context);
    walk->process = ids >> 32;
    walk->is_main_thread = ids >> 32 == (uint32_t)ids;
    walk->end = WALK_WHOLE;

    uint64_t age = settings.overwrites ? scratch->notes++ >> EPOCH_NOTES_SHIFT
                                       : bpf_ktime_get_ns() >> EPOCH_NS_SHIFT;
    scratch->output = settings.first_output + bpf_get_smp_processor_id();
    scratch->epoch =
        walk_mix(walk_mix(age, scratch->failures << 32 | image->id), settings.first_output);
    scratch->used = 0;
    scratch->magic = NOTE_MAGIC;
    scratch->header = (struct note_header){.image = image->id, .process = walk->process};
    bpf_tail_call(context, &walkers, image->walker);
    return KEEP_SAMPLE;
}
