/* The facts of several parts as those of one run. */
#ifndef REPLAY_MERGED_FACTS_H
#define REPLAY_MERGED_FACTS_H

#include <symtop/run.h>

/* `sum` starts zeroed, and the parts come oldest first. Its times of day are left alone. */
void merged_facts_add(struct run_facts *sum, const struct run_facts *part, bool is_baseline);

#endif
