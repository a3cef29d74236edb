/* What a perf.data file says apart from its samples: its events, and the identity of its code. The
 * seekable layout has this around the records, and the pipe layout among them. */
#ifndef FORMATS_PERF_HEADER_H
#define FORMATS_PERF_HEADER_H

#include "../io/recording_file.h"
#include "layout.h"

#include <symtop/cursor.h>
#include <symtop/string_pool.h>

struct recorded_attr {
    struct record_layout layout;
    int event; /* -1 for one that carries only the side band */
    bool inherited;
};

struct recorded_build_id {
    uint8_t bytes[BUILD_ID_MAX];
    uint8_t size; /* 0 where the path stood for several files */
};

struct perf_header {
    const char *name; /* of the recording */
    VEC(struct recorded_attr) attrs;
    struct map ids; /* to the attribute's index plus one */
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    bool has_stacks;
    uint32_t stack_bytes;

    struct string_pool paths;
    VEC(struct recorded_build_id) build_ids; /* by path */
    struct kernel_identity kernel;
    bool same_release, other_machine; /* compared with the running kernel */

    char host[HOST_SIZE], command[COMMAND_SIZE];
    uint64_t realtime_offset;

    bool is_pipe;
    uint64_t data_end, end; /* UINT64_MAX where the file does not say */
    bool lacks_features;    /* the header promises sections that the file does not hold */
};

bool perf_data_follows(struct input *input);

/* Leaves the input at the first record. */
int perf_header_read(struct perf_header *header, struct recording_file *recording,
                     struct error *error);
/* Takes the perf tool's records that belong to a header, and ignores the rest. */
int perf_header_apply(struct perf_header *header, const void *record, size_t size,
                      struct error *error);
void perf_header_free(struct perf_header *header);

const struct recorded_attr *perf_header_attr_by_id(const struct perf_header *header, uint64_t id);
/* The attribute that a kernel record belongs to, or NULL. */
const struct recorded_attr *perf_header_attr_of(const struct perf_header *header,
                                                const void *record, size_t size);
/* Gives a mapping its build id, or learns from it where the kernel lay. */
void perf_header_identify(struct perf_header *header, struct record *mapping);

#endif
