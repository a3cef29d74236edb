/* Run on request, not on an event. Has the kernel print one address as its own messages do. */
#include "lookup_protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only such programs format text. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct lookup_exchange);
} exchanges SEC(".maps");

SEC("raw_tp")
int symtop_lookup(__attribute__((unused)) void *context)
{
    static const char format[] = "%pS";
    uint32_t first = 0;
    struct lookup_exchange *exchange = bpf_map_lookup_elem(&exchanges, &first);
    if (exchange)
        bpf_snprintf(exchange->text, sizeof exchange->text, format, (void *)&exchange->address,
                     sizeof exchange->address);
    return 0;
}
