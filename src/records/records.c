#include <symtop/cursor.h>
#include <symtop/memory.h>
#include <symtop/records.h>

#include <errno.h>

/* Older headers lack these. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MMAP_BUILD_ID (1U << 14)

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct record_layout record_layout_of(const struct perf_event_attr *attr)
{
    return (struct record_layout){.sample_type = attr->sample_type,
                                  .read_format = attr->read_format,
                                  .branch_sample_type = attr->branch_sample_type,
                                  .user_register_mask = attr->sample_regs_user,
                                  .sample_id_all = attr->sample_id_all};
}

static size_t bit_count(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static void read_task(struct cursor *in, int32_t *pid, int32_t *tid)
{
    *pid = (int32_t)cursor_u32(in);
    *tid = (int32_t)cursor_u32(in);
}

/* The run of fields that samples and the trailers of other records have in common. */
static void read_identity(struct cursor *in, uint64_t fields, struct record *record)
{
    if (fields & PERF_SAMPLE_TID)
        read_task(in, &record->pid, &record->tid);
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(in);
    if (fields & PERF_SAMPLE_ADDR)
        cursor_u64(in);
    if (fields & PERF_SAMPLE_ID)
        record->id = cursor_u64(in);
    if (fields & PERF_SAMPLE_STREAM_ID)
        cursor_u64(in);
    if (fields & PERF_SAMPLE_CPU) {
        record->cpu = cursor_u32(in);
        cursor_u32(in);
    }
}

static void skip_counts(struct cursor *in, uint64_t format)
{
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    cursor_take_array(in, bit_count(times), 8);
    cursor_take_array(in, members, 8 + 8 * bit_count(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void skip_branches(struct cursor *in, uint64_t branch_type)
{
    uint64_t count = cursor_u64(in);
    if (branch_type & BRANCH_HW_INDEX)
        cursor_u64(in);
    cursor_take_array(in, count, branch_type & BRANCH_COUNTERS ? 32 : 24);
}

static void read_user_state(struct cursor *in, const struct record_layout *layout,
                            struct sample_record *sample)
{
    if (layout->sample_type & PERF_SAMPLE_REGS_USER) {
        sample->register_abi = cursor_u64(in);
        sample->register_mask = layout->user_register_mask;
        if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
            sample->registers = cursor_take_array(in, bit_count(sample->register_mask), 8);
    }
    if (layout->sample_type & PERF_SAMPLE_STACK_USER) {
        sample->stack_capacity = cursor_u64(in);
        if (sample->stack_capacity) {
            sample->stack = cursor_take(in, sample->stack_capacity);
            uint64_t copied = cursor_u64(in);
            sample->stack_size = MIN(copied, sample->stack_capacity);
        }
    }
}

static void read_sample(struct cursor *in, const struct record_layout *layout,
                        struct record *record)
{
    uint64_t fields = layout->sample_type;
    struct sample_record *sample = &record->sample;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(in);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(in);
    read_identity(in, fields, record);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(in);
    if (fields & PERF_SAMPLE_READ) {
        struct cursor before = *in;
        skip_counts(in, layout->read_format);
        sample->counts = before.at;
        sample->counts_size = before.left - in->left;
    }
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        sample->callchain_length = cursor_u64(in);
        sample->callchain = cursor_take_array(in, sample->callchain_length, 8);
    }
    if (fields & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(in);
        sample->raw = cursor_take(in, sample->raw_size);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(in, layout->branch_sample_type);
    read_user_state(in, layout, sample);
}

/* Reads the fields at the record's end, and takes them off the cursor. */
static void read_trailer(struct cursor *in, const struct record_layout *layout,
                         struct record *record)
{
    uint64_t fields = layout->sample_id_all ? layout->sample_type & TRAILER_FIELDS : 0;
    size_t size = 8 * bit_count(fields);
    if (size > in->left) {
        in->overrun = true;
        return;
    }
    in->left -= size;
    struct cursor trailer = cursor_over(in->at + in->left, size);
    read_identity(&trailer, fields, record);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(&trailer);
}

static void read_file_identity(struct cursor *in, uint16_t misc, struct mmap_record *mmap)
{
    if (misc & MISC_MMAP_BUILD_ID) {
        uint8_t size = cursor_u8(in);
        mmap->build_id_size = MIN(size, BUILD_ID_MAX);
        cursor_take(in, 3);
        cursor_copy(in, mmap->build_id, BUILD_ID_MAX);
        return;
    }
    mmap->major = cursor_u32(in);
    mmap->minor = cursor_u32(in);
    mmap->inode = cursor_u64(in);
    mmap->inode_generation = cursor_u64(in);
}

static void read_mmap(struct cursor *in, struct record *record)
{
    struct mmap_record *mmap = &record->mmap;
    *mmap = (struct mmap_record){.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA)};
    read_task(in, &record->pid, &record->tid);
    mmap->start = cursor_u64(in);
    mmap->size = cursor_u64(in);
    mmap->file_offset = cursor_u64(in);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(in, record->misc, mmap);
        cursor_take(in, 8); /* protection and flags */
    }
    mmap->path = cursor_string(in);
    record->type = PERF_RECORD_MMAP2;
}

static void read_fork_or_exit(struct cursor *in, struct record *record)
{
    read_task(in, &record->pid, &record->parent.pid);
    read_task(in, &record->tid, &record->parent.tid);
    uint64_t time = cursor_u64(in);
    if (!record->time)
        record->time = time;
}

static void read_body(struct cursor *in, struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_mmap(in, record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_fork_or_exit(in, record);
        break;
    case PERF_RECORD_COMM:
        read_task(in, &record->pid, &record->tid);
        record->comm = cursor_string(in);
        break;
    case PERF_RECORD_LOST:
        record->id = cursor_u64(in);
        record->lost = cursor_u64(in);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = cursor_u64(in);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        record->deferred.cookie = cursor_u64(in);
        record->deferred.length = cursor_u64(in);
        record->deferred.chain = cursor_take_array(in, record->deferred.length, 8);
        break;
    default:
        break;
    }
}

int record_decode(const struct record_layout *layout, const void *bytes, size_t size,
                  struct record *record)
{
    struct cursor in = cursor_over(bytes, size);
    struct perf_event_header header;
    cursor_copy(&in, &header, sizeof header);
    *record = (struct record){.type = header.type, .misc = header.misc};
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(&in, layout, record);
    } else {
        read_trailer(&in, layout, record);
        read_body(&in, record);
    }
    return in.overrun ? -EBADMSG : 0;
}
