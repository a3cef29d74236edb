#include "late_frames.h"

#include "known_code.h"
#include "splice.h"

#include <symtop/procfs.h>

#include <errno.h>
#include <string.h>

#define THREAD_SLOTS 256
/* A frame that so many reads in a row have shown is taken to have been there between them. */
#define STEADY_READS 12
#define THE_READ UINT32_MAX

struct late_thread {
    uint32_t serial, image;
    uint32_t running; /* the call that the last read found running */
    uint64_t pointer, read_at;
    struct chain chain;
    VEC(uint8_t) streaks; /* for each frame from the root inwards, the reads that have shown it */
};

struct late_frames {
    struct functions *functions;
    struct process_memory *memory;
    struct known_code *known;
    struct late_thread threads[THREAD_SLOTS];
    struct chain spare, candidate, joined;
    VEC(uint32_t) joined_places;
    uint32_t places[MAX_SCRIPT_FRAMES + 2];

    /* Of the sample in hand. */
    const struct late_sample *sample;
    struct late_thread *thread;
    struct function_source source;
    struct splice splice;
    bool is_still_blocked;
};

struct late_frames *late_frames_new(struct functions *functions, struct process_memory *memory)
{
    struct late_frames *late = mem_zalloc(1, sizeof *late);
    late->functions = functions;
    late->memory = memory;
    late->known = known_code_new();
    return late;
}

void late_frames_free(struct late_frames *late)
{
    for (size_t i = 0; i < THREAD_SLOTS; i++) {
        vec_free(&late->threads[i].chain.frames);
        vec_free(&late->threads[i].streaks);
    }
    vec_free(&late->spare.frames);
    vec_free(&late->joined.frames);
    vec_free(&late->joined_places);
    vec_free(&late->candidate.frames);
    known_code_free(late->known);
    free(late);
}

static void count_streaks(struct late_thread *thread, const struct chain *before)
{
    const struct chain *now = &thread->chain;
    size_t count = now->frames.count, shared = 0;
    while (shared < MIN(count, before->frames.count) &&
           frames_share_function(&now->frames.items[count - 1 - shared],
                                 &before->frames.items[before->frames.count - 1 - shared]))
        shared++;
    uint8_t *streaks = vec_reserve(&thread->streaks, count);
    for (size_t i = 0; i < count; i++)
        streaks[i] = (uint8_t)(i < shared ? MIN(streaks[i] + 1, STEADY_READS) : 1);
}

static size_t first_live_frame(const struct chain *chain)
{
    size_t first = chain->frames.count;
    while (first && !(chain->frames.items[first - 1].flags & FRAME_RETURNED))
        first--;
    return first;
}

static void read_thread(struct late_frames *late)
{
    const struct late_sample *sample = late->sample;
    struct late_thread *thread = late->thread;
    if (!thread->pointer)
        thread->pointer = process_thread_pointer(late->source.memory, sample->tid);
    struct runtime_thread target = {late->source.memory, sample->pid, sample->tid, thread->pointer};
    struct chain before = thread->chain, *chain = &thread->chain;
    chain->frames = late->spare.frames;
    late->spare = before;
    thread->read_at = clock_now();
    chain_read(chain, sample->image->runtime, &sample->image->interpreter, &target);
    functions_learn(late->functions, &late->source);

    size_t first = first_live_frame(chain);
    thread->running = known_code_add(late->known, sample->image->id, chain, first, thread->read_at,
                                     sample->image->runtime->running_anchor != NULL);
    chain->frames.count -= first;
    if (first)
        memmove(chain->frames.items, chain->frames.items + first,
                chain->frames.count * sizeof *chain->frames.items);
    count_streaks(thread, &before);
}

/* Makes the candidate the thread's chain from one frame outwards, after any frames it has. */
static void append_read_frames(struct late_frames *late, size_t first)
{
    const struct chain *chain = &late->thread->chain;
    for (size_t i = first; i < chain->frames.count; i++)
        vec_push(&late->candidate.frames, chain->frames.items[i]);
    late->candidate.end = chain->end;
}

static void offer_candidate(struct late_frames *late)
{
    late->splice.frames = late->candidate.frames.items;
    late->splice.count = late->candidate.frames.count;
    late->splice.end = late->candidate.end;
}

static void place_candidate(struct late_frames *late)
{
    offer_candidate(late);
    image_place(late->sample->image, &late->splice);
}

static void place_read_frames(struct late_frames *late)
{
    late->candidate.frames.count = 0;
    append_read_frames(late, 0);
    place_candidate(late);
}

static enum evidence find_witness(struct late_frames *late, struct witness *witness)
{
    late->candidate.frames.count = 0;
    append_read_frames(late, 0);
    offer_candidate(late);
    struct witness_search search = {.splice = &late->splice,
                                    .time = late->sample->time,
                                    .known = late->known,
                                    .functions = late->functions,
                                    .source = &late->source,
                                    .memory = late->memory,
                                    .is_read_fresh = !late->sample->is_retry,
                                    .is_still_blocked = late->is_still_blocked};
    return witness_find(&search, witness);
}

static bool agrees(const struct late_frames *late, bool has_witness)
{
    const struct splice *splice = &late->splice;
    const struct unwound_stack *native = splice->native;
    if (late->sample->image->runtime->agrees)
        return late->sample->image->runtime->agrees(splice, has_witness);
    for (size_t i = 0; i < splice->count; i++)
        if (splice->places[i] == PLACE_NOWHERE)
            return false;
    size_t leaf = native->kernel_depth;
    return splice->end != WALK_BROKEN &&
           (has_witness || splice_is_loop(splice, leaf) ||
            (leaf < native->depth && object_kind(native->frames[leaf].object) == OBJECT_JIT));
}

/* A built-in function that the read found just inside the witnessed one may belong to the sample
 * too; place() looks for its C function. */
static bool may_be_callee(const struct chain *chain, size_t index, uint64_t address)
{
    const struct script_frame *frame = &chain->frames.items[index];
    if (frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN | FRAME_ENDS_RUN))
        return false;
    return !frame->code_size ||
           (frame_is_call_site(chain, index) && address - frame->code < frame->code_size);
}

/* Places a remembered call, or for THE_READ the chain just read. Returns false if there is none. */
static bool place_choice(struct late_frames *late, const struct witness *witness, uint32_t call)
{
    const struct chain *chain = &late->thread->chain;
    size_t running = 0;
    late->candidate.frames.count = 0;
    if (call != THE_READ) {
        known_code_chain(late->known, call, &late->candidate);
    } else if (!late->sample->is_retry) {
        size_t index = chain_find_function(chain, &witness->entry->frame);
        running = index && index < chain->frames.count &&
                  may_be_callee(chain, index - 1, witness->address);
        append_read_frames(late, index - running);
    }
    if (!late->candidate.frames.count)
        return false;
    struct script_frame *frame = &late->candidate.frames.items[running];
    frame->offset = (uint32_t)(witness->address - frame->code);
    frame->line = 0;
    place_candidate(late);
    return true;
}

static size_t count_placed(const struct splice *splice)
{
    size_t count = 0;
    for (size_t i = 0; i < splice->count; i++)
        count += splice->places[i] != PLACE_NOWHERE;
    return count;
}

static size_t count_names(const struct splice *splice)
{
    size_t count = 0;
    for (size_t i = 0; i < splice->count; i++)
        count += !(splice->frames[i].flags & (FRAME_HIDDEN | FRAME_UNKNOWN));
    return count;
}

/* A frame at the running one's anchor is left out: the sample would have shown it, were it that. */
static size_t count_steady(const struct late_frames *late)
{
    const struct late_thread *thread = late->thread;
    const struct runtime *runtime = late->sample->image->runtime;
    uint64_t anchor = runtime->running_anchor ? runtime->running_anchor(&late->splice) : 0;
    size_t count = thread->chain.frames.count, steady = 0;
    while (steady < count && thread->streaks.items[steady] >= STEADY_READS &&
           !(anchor && thread->chain.frames.items[count - 1 - steady].anchor == anchor))
        steady++;
    return steady;
}

/* The function goes into the innermost loop, whatever became of its callers. */
static void place_alone(struct late_frames *late, const struct witness *witness)
{
    struct script_frame frame = witness->entry->frame;
    frame.offset = (uint32_t)(witness->address - frame.code);
    frame.line = 0;
    /* With an anchor, it ended a run of several frames; that says nothing of this call. */
    if (frame.anchor && late->sample->image->runtime->has_witness_per_run)
        frame.flags &= ~(uint32_t)FRAME_ENDS_RUN;
    late->candidate.frames.count = 0;
    vec_push(&late->candidate.frames, frame);
    late->candidate.end = WALK_BROKEN;
    offer_candidate(late);
    late->places[0] = (uint32_t)splice_next_loop(&late->splice, late->splice.first_native);
}

static bool is_running_in_read(const struct late_frames *late, const struct code_entry *entry)
{
    for (size_t i = 0; i < MAX_KNOWN_CALLERS; i++)
        if (entry->calls[i] && entry->calls[i] == late->thread->running)
            return true;
    return false;
}

/* The read comes first if it found the function running, and otherwise after the calls in credit.
 */
static void order_choices(const struct late_frames *late, const struct code_entry *entry,
                          uint32_t choices[MAX_KNOWN_CALLERS + 1])
{
    bool is_running = is_running_in_read(late, entry);
    size_t count = 0;
    if (is_running)
        choices[count++] = THE_READ;
    for (size_t i = 0; i < MAX_KNOWN_CALLERS; i++)
        if (known_code_has_credit(late->known, entry->calls[i]))
            choices[count++] = entry->calls[i];
    if (!is_running)
        choices[count++] = THE_READ;
    for (size_t i = 0; i < MAX_KNOWN_CALLERS; i++)
        if (!known_code_has_credit(late->known, entry->calls[i]))
            choices[count++] = entry->calls[i];
}

/* Returns whether some chain agrees with the sample. Otherwise it keeps what it can. */
static bool place_witnessed(struct late_frames *late, const struct witness *witness)
{
    uint32_t choices[MAX_KNOWN_CALLERS + 1], best = 0;
    size_t most = 0;
    order_choices(late, witness->entry, choices);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!place_choice(late, witness, choices[i]))
            continue;
        if (agrees(late, true)) {
            bool is_read = choices[i] == THE_READ && is_running_in_read(late, witness->entry);
            known_code_credit(late->known, is_read ? late->thread->running : choices[i], -1);
            return true;
        }
        size_t placed = late->places[0] == PLACE_NOWHERE ? 0 : count_placed(&late->splice);
        best = placed > most ? choices[i] : best;
        most = MAX(most, placed);
    }
    if (most)
        place_choice(late, witness, best);
    else
        place_alone(late, witness);
    return false;
}

static void place_steady_frames(struct late_frames *late)
{
    const struct late_thread *thread = late->thread;
    size_t count = thread->chain.frames.count, steady = count_steady(late);
    late->candidate.frames.count = 0;
    append_read_frames(late, 0);
    for (size_t i = 0; i < count - steady; i++)
        late->candidate.frames.items[i].flags |= FRAME_UNKNOWN;
    bool is_inside = splice_next_loop(&late->splice, 0) < late->splice.native->depth;
    if (!steady) {
        late->candidate.frames.count = 0;
        late->candidate.end = is_inside ? WALK_BROKEN : WALK_WHOLE;
    } else if (steady == count) {
        /* The sample may have met a callee that is too rare for the reads. */
        struct script_frame callee = {.flags = FRAME_UNKNOWN, .offset = NO_OFFSET};
        place_candidate(late);
        vec_push(&late->candidate.frames, callee);
        struct script_frame *frames = late->candidate.frames.items;
        memmove(frames + 1, frames, count * sizeof *frames);
        memmove(late->places + 1, late->places, count * sizeof *late->places);
        frames[0] = callee;
        offer_candidate(late);
        return;
    }
    place_candidate(late);
}

/* Tries the chains that ran `code` at the anchor, the latest first. */
static bool place_anchored(struct late_frames *late, const struct witness *witness, uint64_t anchor,
                           uint64_t code, bool trusts_leaf)
{
    const uint32_t *calls = known_code_calls_at(late->known, late->sample->image->id, anchor, code);
    for (size_t i = 0; i < MAX_ANCHORED_CALLS && calls[i]; i++) {
        late->candidate.frames.count = 0;
        known_code_chain(late->known, calls[i], &late->candidate);
        if (witness->entry) {
            size_t running = chain_find_function(&late->candidate, &witness->entry->frame);
            if (running >= MIN(late->candidate.frames.count, 2))
                continue;
            struct script_frame *frame = &late->candidate.frames.items[running];
            frame->offset = (uint32_t)(witness->address - frame->code);
            frame->line = 0;
        }
        place_candidate(late);
        if (agrees(late, trusts_leaf))
            return true;
    }
    return false;
}

/* The witnessed function, a gap for its callers, and the steady frames that lie outside it. */
static void place_inside_steady_frames(struct late_frames *late, const struct witness *witness,
                                       uint64_t anchor)
{
    const struct chain *chain = &late->thread->chain;
    size_t first = chain->frames.count - count_steady(late);
    place_alone(late, witness);
    if (first == chain->frames.count)
        return;
    late->candidate.frames.items[0].anchor = anchor;
    vec_push(&late->candidate.frames,
             (struct script_frame){.flags = FRAME_UNKNOWN, .offset = NO_OFFSET});
    append_read_frames(late, first);
    place_candidate(late);
}

/* Returns whether some chain agrees with the sample. Otherwise it keeps what it can. */
static bool place_by_anchor(struct late_frames *late, const struct witness *witness,
                            uint64_t anchor)
{
    if (witness->entry) {
        /* A built-in function is known by the instruction that calls it. */
        if (place_anchored(late, witness, anchor, witness->address, true) ||
            place_anchored(late, witness, anchor, witness->entry->frame.code, true))
            return true;
        place_inside_steady_frames(late, witness, anchor);
    } else if (place_anchored(late, witness, anchor, 0, false)) {
        return true;
    } else if (place_anchored(late, witness, anchor, 0, true)) {
        /* The anchor speaks for the callers, but any of their callees would have it. */
        late->candidate.frames.items[0].flags |= FRAME_UNKNOWN;
    } else {
        place_steady_frames(late);
    }
    return false;
}

static void join(struct late_frames *late, struct script_frame frame, size_t place)
{
    vec_push(&late->joined.frames, frame);
    vec_push(&late->joined_places, (uint32_t)place);
}

/* Ends a loop's run with a gap, and with the steady frames that are anchored in that loop. */
static void join_rest_of_run(struct late_frames *late, size_t loop, const struct witness *witness)
{
    const struct chain *chain = &late->thread->chain;
    const uint64_t *pointers = late->splice.native->stack_pointers;
    join(late, (struct script_frame){.flags = FRAME_UNKNOWN, .offset = NO_OFFSET}, loop);
    size_t start = chain->frames.count - (late->sample->is_retry ? 0 : count_steady(late));
    for (size_t i = start; i < chain->frames.count; i++) {
        const struct script_frame *frame = &chain->frames.items[i];
        if (witness->entry && frames_share_function(frame, &witness->entry->frame))
            start = i + 1;
        while (frame->anchor >= pointers[loop] && frame->anchor < pointers[loop + 1] && start <= i)
            join(late, chain->frames.items[start++], loop);
        if (frame->flags & FRAME_ENDS_RUN)
            start = i + 1;
    }
}

/* The last run came from a chain with other callers, and the sample proves only its innermost
 * frame. Unless its outermost is a known callee of `caller`, the rest of it becomes a gap. */
static void check_seam(struct late_frames *late, const struct script_frame *caller)
{
    struct script_frame *frames = late->joined.frames.items;
    const uint32_t *places = late->joined_places.items;
    size_t end = late->joined.frames.count;
    while (end && (frames[end - 1].flags & FRAME_HIDDEN))
        end--;
    if (!end || (frames[end - 1].flags & FRAME_UNKNOWN) ||
        known_code_has_edge(late->known, late->sample->image->id, caller, &frames[end - 1]))
        return;
    size_t place = places[end - 1];
    for (; end > 1 && places[end - 2] == place; end--)
        frames[end - 1].flags |= FRAME_UNKNOWN;
    join(late, (struct script_frame){.flags = FRAME_UNKNOWN, .offset = NO_OFFSET}, place);
}

/* Pieces a chain together. Each witness is followed outwards as far as the sample agrees, and the
 * next loop then has a witness of its own. Returns whether that left no gap. */
static bool place_run_by_run(struct late_frames *late)
{
    struct splice *splice = &late->splice;
    size_t depth = splice->native->depth;
    bool has_root = false;
    late->joined.frames.count = late->joined_places.count = 0;
    for (size_t loop = splice_next_loop(splice, 0); loop < depth && !has_root;) {
        struct witness witness = {0};
        size_t kept = 0;
        splice->first_native = loop;
        if (find_witness(late, &witness) == WITNESS_FOUND) {
            check_seam(late, &witness.entry->frame);
            has_root = place_witnessed(late, &witness);
            for (; kept < splice->count && splice->places[kept] != PLACE_NOWHERE; kept++)
                join(late, splice->frames[kept], loop = splice->places[kept]);
        }
        if (!has_root && loop < depth &&
            !(kept && (splice->frames[kept - 1].flags & FRAME_ENDS_RUN)))
            join_rest_of_run(late, loop, &witness);
        loop = splice_next_loop(splice, loop + 1);
    }
    if (!has_root)
        splice->end = splice->native->cut == STACK_WHOLE ? WALK_WHOLE : WALK_BROKEN;
    splice->frames = late->joined.frames.items;
    splice->count = late->joined.frames.count;
    splice->places = late->joined_places.items;
    vec_each (frame, &late->joined.frames)
        if (frame->flags & FRAME_UNKNOWN)
            return false;
    return splice->end != WALK_BROKEN;
}

static bool is_still_blocked(const struct late_sample *sample)
{
    const struct unwound_stack *native = sample->native;
    struct blocked_call call;
    return procfs_blocked_at(sample->pid, sample->tid, &call) == 0 &&
           call.sp == native->stack_pointers[native->kernel_depth];
}

/* Returns whether nothing better can come. */
static bool place_frames(struct late_frames *late, bool *is_placed)
{
    const struct late_sample *sample = late->sample;
    struct witness witness = {0};
    enum evidence evidence = sample->record ? find_witness(late, &witness) : NO_WITNESSES;
    *is_placed = evidence == WITNESS_FOUND || !sample->is_retry;
    const struct runtime *runtime = sample->image->runtime;
    uint64_t anchor = runtime->running_anchor ? runtime->running_anchor(&late->splice) : 0;
    if (anchor && evidence != WITNESS_UNCLEAR) {
        bool has_chain = place_by_anchor(late, &witness, anchor);
        *is_placed |= has_chain;
        return has_chain;
    }
    if (runtime->has_witness_per_run && evidence != NO_WITNESSES)
        return place_run_by_run(late);
    if (evidence == WITNESS_FOUND)
        return place_witnessed(late, &witness);
    if (sample->is_retry)
        return false;
    if (evidence == NO_WITNESSES) {
        late->splice.is_exact = late->is_still_blocked;
        place_read_frames(late);
        if (late->splice.is_exact || (sample->record && late->splice.count && agrees(late, false)))
            return true;
    }
    place_steady_frames(late);
    return evidence == NO_WITNESSES;
}

int late_frames_splice(struct late_frames *late, const struct late_sample *sample,
                       struct batch *held, struct spliced_stack *stack)
{
    struct late_thread *thread = &late->threads[sample->thread % THREAD_SLOTS];
    if (thread->serial != sample->thread || thread->image != sample->image->id) {
        thread->serial = sample->thread;
        thread->image = sample->image->id;
        thread->pointer = thread->read_at = thread->chain.frames.count = 0;
        thread->chain.process = (uint32_t)sample->pid;
    }
    late->sample = sample;
    late->thread = thread;
    late->source = (struct function_source){
        .image = sample->image,
        .pid = sample->pid,
        .chain = &thread->chain,
        .memory = process_memory_open(late->memory, sample->pid, sample->tid)};
    late->splice = (struct splice){.interpreter = &sample->image->interpreter,
                                   .sample = sample->record,
                                   .native = sample->native,
                                   .memory = late->source.memory,
                                   .places = late->places};
    if (!sample->is_retry && (thread->read_at <= sample->time || !sample->record))
        read_thread(late);
    if (process_memory_failure(late->memory) == -EPERM)
        return -EPERM;
    if (sample->record && !sample->is_retry)
        known_code_credit(late->known, thread->running, 1);

    late->is_still_blocked = sample->is_wait && is_still_blocked(sample);
    bool is_placed, is_final = place_frames(late, &is_placed);
    if (late->splice.places != late->places) /* pieced together */
        is_placed = !sample->is_retry || is_final || count_names(&late->splice) > stack->name_count;
    if (is_placed) {
        /* A remembered caller's name may have been forgotten. */
        struct chain chosen = {.frames = {late->splice.frames, late->splice.count, 0},
                               .process = thread->chain.process};
        late->source.chain = &chosen;
        functions_learn(late->functions, &late->source);
        functions_splice(late->functions, sample->image, &late->splice, held, stack);
        late->source.chain = NULL;
    }
    return is_final ? 0 : -EAGAIN;
}
