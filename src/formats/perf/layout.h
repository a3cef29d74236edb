/* The parts of perf.data that the kernel's headers do not describe, and a buffer to build them in.
 *
 * The seekable layout is a header, the events' ids and attributes, the records, and then feature
 * sections. The pipe layout is a short header and records, which carry the attributes too. */
#ifndef FORMATS_PERF_LAYOUT_H
#define FORMATS_PERF_LAYOUT_H

#include <symtop/records.h>
#include <symtop/vec.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define PIPE_HEADER_SIZE 16

struct perf_section {
    uint64_t offset, size;
};

struct perf_file_header {
    uint64_t magic, size, attr_size;
    struct perf_section attrs, data, event_types;
    uint64_t features[4]; /* a bit for each section that follows the records */
};

/* Records that the perf tool adds to the kernel's. They have no trailer. */
enum tool_record {
    TOOL_ATTR = 64,
    TOOL_EVENT_TYPE = 65,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_ID_INDEX = 69,
    TOOL_AUXTRACE = 71,
    TOOL_STAT_CONFIG = 75,
    TOOL_EVENT_UPDATE = 78,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED_PADDED = 83,
};

enum perf_feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_STAT = 19,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
};

#define EVENT_UPDATE_NAME 2
#define CLOCK_DATA_VERSION 1
#define MISC_HAS_BUILD_ID (1U << 14)      /* of an MMAP2 */
#define MISC_HAS_BUILD_ID_SIZE (1U << 15) /* of an entry in the table of build ids */
#define KERNEL_PATH "[kernel.kallsyms]"

/* Longer texts are cut, so that a few always fit in one record. */
#define MAX_STORED_TEXT 16000

typedef VEC(uint8_t) byte_buffer;

void put_bytes(byte_buffer *out, const void *bytes, size_t size);
void put_zeros(byte_buffer *out, size_t size);
void put_u32(byte_buffer *out, uint32_t value);
void put_u64(byte_buffer *out, uint64_t value);
/* With its terminator. */
void put_text(byte_buffer *out, const char *text);
/* The 24 bytes of a build id and its size: the size first for an MMAP2, else last. */
void put_build_id(byte_buffer *out, const uint8_t *id, size_t size, bool size_first);

/* Returns where the record starts, for the two below. */
size_t record_start(byte_buffer *out, uint32_t type, uint16_t misc);
/* Fills the record up to a multiple of 8 bytes. */
void record_align(byte_buffer *out, size_t start);
/* Aligns the record and sets its size. */
void record_finish(byte_buffer *out, size_t start);

/* The size of the whole records among the first `size` bytes. */
size_t whole_records_size(const uint8_t *records, size_t size);

#endif
