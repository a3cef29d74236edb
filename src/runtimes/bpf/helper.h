/* The runtimes' BPF programs and their maps, seen from symtop. One thread uses a helper. Errors are
 * those of bpf_loader.h. */
#ifndef RUNTIMES_BPF_HELPER_H
#define RUNTIMES_BPF_HELPER_H

#include "protocol.h"

#include <symtop/error.h>
#include <symtop/ring.h>

struct helper;

/* CPUs are numbered below `cpu_limit`, and ring sets below `ring_set_count`. Fails with -ENOSYS
 * where symtop was built without the programs, and with -ELIBACC where libbpf is missing. */
int helper_new(struct helper **helper, size_t cpu_limit, size_t ring_set_count,
               struct error *error);
void helper_free(struct helper *helper);

int helper_load_walker(struct helper *helper, const char *runtime, uint32_t walker,
                       struct error *error);

/* Returns the descriptor of a program for counters with these attributes, whose notes go into
 * these rings. It stays the helper's. */
int helper_load_dispatcher(struct helper *helper, size_t ring_set,
                           const struct perf_event_attr *attr, const struct ring *rings,
                           size_t count, struct error *error);

int helper_put_image(struct helper *helper, const struct image_key *key,
                     const struct image_entry *entry);
void helper_remove_image(struct helper *helper, const struct image_key *key);

#endif
