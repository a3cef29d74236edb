/* The kernel's fields that the BPF programs use; libbpf finds their offsets in the kernel's BTF. */
#ifndef BPF_KERNEL_TYPES_BPF_H
#define BPF_KERNEL_TYPES_BPF_H

/* Not relocated, since it is copied whole. */
struct upid {
    int nr;
    struct pid_namespace *ns;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long start_code, end_code, start_stack, start_brk;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value; /* arm64 */
    } uw;
};

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct task_struct {
    void *stack;
    int pid;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct thread_struct thread;
};
#pragma clang attribute pop

#endif
