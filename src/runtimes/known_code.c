#include "known_code.h"

#include <symtop/map.h>

#include <string.h>

#define BLOCK_SHIFT 9
#define MAX_CODE_SIZE (1U << 20)
#define MAX_CALLS 32768
#define MAX_CREDIT 32
#define MAX_LINKS 32768

/* A node in the tree of all chains. Indexes count from 1, and 0 is none. */
struct call {
    struct script_frame frame;
    uint32_t caller, caller_offset, caller_line;
    uint16_t end, credit;
};

/* One of the functions in a block of addresses. */
struct code_link {
    uint32_t entry, next;
};

struct anchored_calls {
    uint32_t calls[MAX_ANCHORED_CALLS];
};

struct known_code {
    VEC(struct code_entry) entries;
    VEC(struct code_link) links;
    VEC(struct call) calls;
    VEC(struct anchored_calls) anchored;
    struct map first_links, calls_by_hash, anchored_by_key, edges;
};

struct known_code *known_code_new(void)
{
    return mem_zalloc(1, sizeof(struct known_code));
}

void known_code_free(struct known_code *known)
{
    vec_free(&known->entries);
    vec_free(&known->links);
    vec_free(&known->calls);
    vec_free(&known->anchored);
    map_free(&known->anchored_by_key);
    map_free(&known->first_links);
    map_free(&known->edges);
    map_free(&known->calls_by_hash);
    free(known);
}

static uint64_t block_key(uint32_t image, uint64_t block)
{
    return walk_mix(hash_mix(image), block);
}

static uint64_t last_block(const struct script_frame *frame)
{
    return (frame->code + frame->code_size - 1) >> BLOCK_SHIFT;
}

static bool overlaps(const struct script_frame *frame, uint64_t start, uint64_t size)
{
    return start - frame->code < frame->code_size || frame->code - start < size;
}

/* Unlinks the entries that are gone as it meets them. Returns NULL at the end of the list. */
static struct code_entry *next_entry(struct known_code *known, uint32_t *link)
{
    while (*link) {
        struct code_link *current = &known->links.items[*link - 1];
        while (current->next &&
               known->entries.items[known->links.items[current->next - 1].entry].is_gone)
            current->next = known->links.items[current->next - 1].next;
        *link = current->next;
        if (!known->entries.items[current->entry].is_gone)
            return &known->entries.items[current->entry];
    }
    return NULL;
}

static uint32_t first_link(const struct known_code *known, uint32_t image, uint64_t block)
{
    return (uint32_t)map_get(&known->first_links, block_key(image, block));
}

size_t known_code_find(struct known_code *known, uint32_t image, uint64_t address,
                       struct code_entry **entries, size_t capacity)
{
    size_t count = 0;
    uint32_t link = first_link(known, image, address >> BLOCK_SHIFT);
    for (struct code_entry *entry; count < capacity && (entry = next_entry(known, &link));)
        if (overlaps(&entry->frame, address, 1))
            entries[count++] = entry;
    return count;
}

static struct code_entry *add_entry(struct known_code *known, uint32_t image,
                                    struct code_entry added)
{
    const struct script_frame *frame = &added.frame;
    for (uint64_t block = frame->code >> BLOCK_SHIFT; block <= last_block(frame); block++) {
        uint32_t first = first_link(known, image, block), link = first;
        for (struct code_entry *entry; (entry = next_entry(known, &link));) {
            if (entry->process != added.process ||
                !overlaps(&entry->frame, frame->code, frame->code_size))
                continue;
            entry->is_gone = true;
            added.replaced_identity = entry->frame.identity;
            added.alternates |= entry->alternates || entry->replaced_identity == frame->identity;
        }
        vec_push(&known->links, (struct code_link){(uint32_t)known->entries.count, first});
        map_put(&known->first_links, block_key(image, block), known->links.count);
    }
    vec_push(&known->entries, added);
    return &known->entries.items[known->entries.count - 1];
}

static struct code_entry *entry_of(struct known_code *known, uint32_t image,
                                   const struct script_frame *frame, uint64_t process,
                                   uint64_t time)
{
    uint32_t link = first_link(known, image, frame->code >> BLOCK_SHIFT);
    for (struct code_entry *entry; (entry = next_entry(known, &link));)
        if (entry->frame.identity == frame->identity && entry->frame.code == frame->code) {
            entry->frame = *frame;
            entry->process = process;
            entry->last_seen = time;
            return entry;
        }
    return add_entry(
        known, image,
        (struct code_entry){
            .frame = *frame, .first_seen = time, .last_seen = time, .process = process});
}

static uint32_t call_of(struct known_code *known, uint32_t image, struct call call)
{
    call.frame.offset = NO_OFFSET;
    call.frame.line = 0;
    uint64_t hash = walk_mix(hash_bytes(&call, sizeof call), image);
    uint32_t index = (uint32_t)map_get(&known->calls_by_hash, hash);
    if (!index) {
        vec_push(&known->calls, call);
        index = (uint32_t)known->calls.count;
        map_put(&known->calls_by_hash, hash, index);
    }
    return index;
}

static void put_first(uint32_t *calls, size_t count, uint32_t call)
{
    size_t index = 0;
    while (index + 1 < count && calls[index] != call)
        index++;
    memmove(calls + 1, calls, index * sizeof *calls);
    calls[0] = call;
}

static uint64_t anchor_key(uint32_t image, uint64_t anchor, uint64_t code)
{
    return walk_mix(walk_mix(hash_mix(image), anchor), code);
}

static void put_anchored(struct known_code *known, uint64_t key, uint32_t call)
{
    size_t index = map_get(&known->anchored_by_key, key);
    if (!index) {
        vec_push(&known->anchored, (struct anchored_calls){0});
        index = known->anchored.count;
        map_put(&known->anchored_by_key, key, index);
    }
    put_first(known->anchored.items[index - 1].calls, MAX_ANCHORED_CALLS, call);
}

const uint32_t *known_code_calls_at(const struct known_code *known, uint32_t image, uint64_t anchor,
                                    uint64_t code)
{
    static const struct anchored_calls none;
    size_t index = map_get(&known->anchored_by_key, anchor_key(image, anchor, code));
    return index ? known->anchored.items[index - 1].calls : none.calls;
}

bool frame_is_call_site(const struct chain *chain, size_t index)
{
    const struct script_frame *frame = &chain->frames.items[index];
    return index + 1 < chain->frames.count && frame->code_size < frame[1].code_size &&
           overlaps(&frame[1], frame->code, 1);
}

static bool has_own_code(const struct chain *chain, size_t index)
{
    const struct script_frame *frame = &chain->frames.items[index];
    return !(frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN)) && frame->code && frame->code_size &&
           frame->code_size <= MAX_CODE_SIZE && frame->code + frame->code_size > frame->code &&
           !frame_is_call_site(chain, index);
}

static void make_room(struct known_code *known)
{
    if (known->links.count > MAX_LINKS) {
        known->entries.count = known->links.count = 0;
        map_clear(&known->first_links);
    }
    if (known->calls.count > MAX_CALLS) {
        known->calls.count = known->anchored.count = 0;
        map_clear(&known->anchored_by_key);
        map_clear(&known->calls_by_hash);
        map_clear(&known->edges);
        vec_each (entry, &known->entries)
            memset(entry->calls, 0, sizeof entry->calls);
    }
}

static uint64_t edge_key(uint32_t image, const struct script_frame *caller,
                         const struct script_frame *callee)
{
    return walk_mix(walk_mix(hash_mix(image), caller->identity), callee->identity);
}

bool known_code_has_edge(const struct known_code *known, uint32_t image,
                         const struct script_frame *caller, const struct script_frame *callee)
{
    return map_get(&known->edges, edge_key(image, caller, callee));
}

uint32_t known_code_add(struct known_code *known, uint32_t image, const struct chain *chain,
                        size_t first_live, uint64_t time, bool by_anchor)
{
    make_room(known);
    struct call call = {.end = (uint16_t)chain->end};
    uint32_t running = 0;
    const struct script_frame *caller = NULL;
    for (size_t i = chain->frames.count; i-- > 0 && known->links.count <= 2 * (size_t)MAX_LINKS;) {
        const struct script_frame *frame = &chain->frames.items[i];
        call.frame = *frame;
        call.caller = i >= first_live ? call_of(known, image, call) : 0;
        call.caller_offset = frame->offset;
        call.caller_line = frame->line;
        if (by_anchor && call.caller && frame->anchor && chain->end != WALK_BROKEN) {
            put_anchored(known, anchor_key(image, frame->anchor, 0), call.caller);
            put_anchored(known, anchor_key(image, frame->anchor, frame->code), call.caller);
        }
        if (!has_own_code(chain, i))
            continue;
        if (caller && call.caller)
            map_put(&known->edges, edge_key(image, caller, frame), 1);
        caller = frame;
        struct code_entry *entry = entry_of(known, image, frame, chain->process, time);
        if (call.caller && (chain->end != WALK_BROKEN || !entry->calls[0]))
            put_first(entry->calls, MAX_KNOWN_CALLERS, call.caller);
        running = call.caller ? call.caller : running;
    }
    return running;
}

void known_code_credit(struct known_code *known, uint32_t call, int change)
{
    if (!call || call > known->calls.count)
        return;
    uint16_t *credit = &known->calls.items[call - 1].credit;
    *credit = (uint16_t)MAX(MIN(*credit + change, MAX_CREDIT), 0);
}

bool known_code_has_credit(const struct known_code *known, uint32_t call)
{
    return call && known->calls.items[call - 1].credit;
}

void known_code_chain(const struct known_code *known, uint32_t call, struct chain *chain)
{
    uint32_t offset = NO_OFFSET, line = 0;
    while (call) {
        const struct call *node = &known->calls.items[call - 1];
        struct script_frame frame = node->frame;
        frame.offset = offset;
        frame.line = line;
        vec_push(&chain->frames, frame);
        chain->end = (enum walk_end)node->end;
        offset = node->caller_offset;
        line = node->caller_line;
        call = node->caller;
    }
}
