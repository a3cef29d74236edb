/* Counters on whole CPUs sample every process. Where BPF is allowed, this keeps the kernel from
 * copying the stacks of those that are not the target's. */
#ifndef LIVE_THREADS_BYSTANDER_FILTER_H
#define LIVE_THREADS_BYSTANDER_FILTER_H

#include "../plan.h"

struct bystander_filter;

/* Before any process is attached. It lets everything pass where it cannot be loaded. */
struct bystander_filter *bystander_filter_new(struct plan *plan, struct capture *capture,
                                              bool is_wanted);
void bystander_filter_free(struct bystander_filter *filter);
void bystander_filter_set_target(struct bystander_filter *filter, int32_t pid, bool is_target);
/* Runs a program on the samples of a ring set that pass. */
int bystander_filter_chain(struct bystander_filter *filter, size_t ring_set, int program_fd);

#endif
