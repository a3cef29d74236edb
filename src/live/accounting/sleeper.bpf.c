/* Gives what procfs does not of a blocked thread: its frame pointer and its kernel addresses. */
#include "wait_protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The kernel's own types, as far as they are used. */
struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

const volatile struct wait_settings settings = {0};

SEC("iter/task")
int symtop_sleeper(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct sleeper_note note = {0};
    const char *registers = (const char *)bpf_task_pt_regs(task);
    bpf_probe_read_kernel(&note.fp, sizeof note.fp, registers + settings.frame_pointer_offset);
    long size = bpf_get_task_stack(task, note.addresses, sizeof note.addresses, 0);
    note.depth = size > 0 ? (uint64_t)size / sizeof *note.addresses : 0;
    bpf_seq_write(context->meta->seq, &note, sizeof note);
    return 0;
}
