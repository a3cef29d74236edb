/* Any bytes, under any layout: what a decoded record points at must lie within them. */
#include <symtop/cursor.h>
#include <symtop/records.h>

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_within(const struct cursor *bytes, const void *part, uint64_t size)
{
    uintptr_t offset = (uintptr_t)part - (uintptr_t)bytes->at;
    if (size && (offset > bytes->left || size > bytes->left - offset))
        abort();
}

static void check_sample(const struct cursor *bytes, const struct sample_record *sample)
{
    if (sample->callchain_length > bytes->left || sample->stack_size > sample->stack_capacity)
        abort();
    require_within(bytes, sample->callchain, sample->callchain_length * 8);
    require_within(bytes, sample->counts, sample->counts_size);
    require_within(bytes, sample->raw, sample->raw_size);
    require_within(bytes, sample->stack, sample->stack_capacity);
    if (sample->registers)
        require_within(bytes, sample->registers,
                       8 * (uint64_t)__builtin_popcountll(sample->register_mask));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct record_layout layout;
    layout.sample_type = cursor_u32(&in);
    layout.branch_sample_type = cursor_u32(&in);
    layout.user_register_mask = cursor_u32(&in);
    layout.read_format = cursor_u8(&in);
    layout.sample_id_all = cursor_u8(&in) & 1;

    struct record record;
    if (record_decode(&layout, in.at, in.left, &record) < 0)
        return 0;
    if (record.type == PERF_RECORD_SAMPLE)
        check_sample(&in, &record.sample);
    else if (record.type == PERF_RECORD_COMM)
        require_within(&in, record.comm, strlen(record.comm) + 1);
    else if (record.type == PERF_RECORD_MMAP2)
        require_within(&in, record.mmap.path, strlen(record.mmap.path) + 1);
    if (record.type == PERF_RECORD_MMAP2 && record.mmap.build_id_size > BUILD_ID_MAX)
        abort();
    return 0;
}
