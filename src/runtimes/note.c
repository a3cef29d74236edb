#include "note.h"

#include "bpf/protocol.h"

#include <symtop/bpf_loader.h>
#include <symtop/cursor.h>
#include <symtop/runtime_note.h>

#include <errno.h>

bool runtime_note_take(struct runtime_note *note, const struct record_layout *layout,
                       const struct perf_event_header *record)
{
    struct cursor in;
    if (!bpf_output_decode(layout, record, NOTE_MAGIC, &note->tid, &in)) {
        /* A note whose own sample was lost or dropped must not pass to a later one. */
        if (note->is_paired || record->type == PERF_RECORD_LOST)
            note->bytes.count = 0;
        note->is_paired = record->type == PERF_RECORD_SAMPLE || note->is_paired;
        return false;
    }
    note->is_paired = false;
    note->bytes.count = in.left;
    memcpy(vec_reserve(&note->bytes, in.left), in.at, in.left);
    return true;
}

void runtime_note_free(struct runtime_note *note)
{
    vec_free(&note->bytes);
}

struct note_entry {
    uint64_t size, address; /* of a capture; the size is 0 for a frame */
    const uint8_t *bytes;
};

static bool next_entry(struct cursor *in, struct note_entry *entry)
{
    entry->size = cursor_u64(in);
    if (entry->size > MAX_CAPTURED_BYTES)
        return false;
    entry->address = entry->size ? cursor_u64(in) : 0;
    entry->bytes =
        cursor_take(in, entry->size ? (entry->size + 7) / 8 * 8 : sizeof(struct script_frame));
    return !in->overrun;
}

static int read_captured(struct remote *remote, void *into, uint64_t address, size_t size)
{
    struct captures *captures = (struct captures *)remote;
    struct cursor in = cursor_over(captures->entries, captures->size);
    for (struct note_entry entry; next_entry(&in, &entry);) {
        uint64_t offset = address - entry.address;
        if (offset < entry.size && size <= entry.size - offset) {
            memcpy(into, entry.bytes + offset, size);
            return 0;
        }
    }
    captures->has_missed = true;
    return -EFAULT;
}

uint32_t note_decode(const uint8_t *bytes, size_t size, struct chain *chain,
                     struct captures *captures)
{
    struct cursor in = cursor_over(bytes, size);
    struct note_header header;
    cursor_copy(&in, &header, sizeof header);
    *captures = (struct captures){.remote.read = read_captured, .entries = in.at, .size = in.left};
    chain->frames.count = 0;
    chain->process = header.process;
    chain->end = header.end <= WALK_TOO_DEEP ? (enum walk_end)header.end : WALK_BROKEN;
    for (struct note_entry entry; in.left;) {
        if (!next_entry(&in, &entry) || (!entry.size && chain->frames.count == MAX_SCRIPT_FRAMES))
            return 0;
        if (entry.size)
            continue;
        vec_reserve(&chain->frames, chain->frames.count + 1);
        memcpy(&chain->frames.items[chain->frames.count++], entry.bytes,
               sizeof(struct script_frame));
    }
    return header.image;
}
