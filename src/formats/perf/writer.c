#include "writer.h"

#include <symtop/clock.h>
#include <symtop/text.h>

/* With a run for each, this many frames still fit in one record. */
#define MAX_WRITTEN_DEPTH 4600
#define KEPT_ENDED_THREADS ((size_t)32768)

static void write_facts(struct perf_writer *writer, const struct run_facts *facts)
{
    note_write(&writer->out, NOTE_FACTS, facts);
    for (size_t i = 0; i < facts->reader_count; i++)
        note_write(&writer->out, NOTE_READER, &facts->readers[i]);
    for (size_t i = 0; i < facts->runtime_count; i++)
        note_write(&writer->out, NOTE_RUNTIME, &facts->runtimes[i]);
    for (size_t i = 0; i < facts->notice_count; i++)
        note_write(&writer->out, NOTE_NOTICE, &facts->notices[i]);
}

/* perf's own way to name an event without a feature section. */
static void write_event_name(byte_buffer *out, uint64_t id, const char *name)
{
    size_t start = record_start(out, TOOL_EVENT_UPDATE, 0);
    put_u64(out, EVENT_UPDATE_NAME);
    put_u64(out, id);
    put_text(out, name);
    record_finish(out, start);
}

void perf_writer_begin(struct perf_writer *writer, struct object_store *store, uint64_t origin,
                       const struct event_info *events, size_t event_count,
                       const struct run_facts *facts)
{
    writer->regions.store = store;
    writer->time = MAX(origin, 1); /* perf does not sort records without a time */
    writer->event_count = event_count;
    text_copy(writer->host, sizeof writer->host, facts->host);
    writer->realtime_offset = facts->realtime_offset;
    /* The first record tells whose file it is, and so is never compressed. */
    byte_buffer *opening = writer->compression_level ? &writer->compressed : &writer->out;
    note_write(opening, NOTE_VERSION, &(uint64_t){RECORDING_VERSION});
    if (writer->compression_level)
        compressor_begin(&writer->compressor, writer->compression_level, opening);
    for (size_t i = 0; i < event_count; i++) {
        writer->events[i] = events[i];
        note_write(&writer->out, NOTE_EVENT, &events[i]);
        write_event_name(&writer->out, i + 1, events[i].name);
    }
    note_write(&writer->out, NOTE_BEGIN, &origin);
    write_facts(writer, facts);

    /* Without the kernel's place, perf warns that it was hidden, even if no sample needs it. */
    struct frame in_kernel = {object_store_kernel(store), 0};
    side_band_tell_region(&writer->side_band, &(struct record_stamp){.time = writer->time}, 0,
                          &writer->regions,
                          regions_find(&writer->regions, &in_kernel, &writer->out), &writer->out);
}

static void write_thread(struct perf_writer *writer, const struct thread_update *update)
{
    /* Inverted, since the idle task's ids are 0, and an unknown thread's are best -1. */
    uint64_t task = ~((uint64_t)(uint32_t)update->pid << 32 | (uint32_t)update->tid);
    if (task)
        map_put(&writer->tasks, update->thread, task);
    if (update->ended != TIME_NEVER)
        vec_push(&writer->ended, update->thread);
    note_write(&writer->out, NOTE_THREAD, update);
}

static struct record_stamp stamp_of(struct perf_writer *writer, const struct batch_sample *sample)
{
    uint64_t task = ~map_get(&writer->tasks, sample->thread);
    writer->time = MAX(writer->time, sample->time);
    return (struct record_stamp){(int32_t)(task >> 32), (int32_t)task, writer->time, sample->cpu};
}

/* Adds the frames that lie in the first one's region to the chain. Returns their number. */
static size_t add_run(struct perf_writer *writer, struct region *region, const struct frame *frames,
                      size_t depth, uint32_t samples)
{
    uint64_t *chain = writer->chain.items + writer->chain.count;
    bool may_hide_segment = region->source == REGION_NAMED && !region->in_kernel;
    size_t length = 0;
    do {
        uint64_t address = frames[length].address + region->bias;
        if (region->stores_names)
            region_count_address(region, frames[length].address, samples);
        chain[length++] = address < (uint64_t)PERF_CONTEXT_MAX ? address : 0;
    } while (length < depth && !may_hide_segment && region_holds(region, &frames[length]));
    writer->chain.count += length;

    size_t runs = writer->runs.count;
    if (runs && writer->runs.items[runs - 1].region == region->number)
        writer->runs.items[runs - 1].length += (uint16_t)length;
    else
        vec_push(&writer->runs, (struct frame_run){region->number, (uint16_t)length});
    return length;
}

/* Fills the chain and the runs, and writes the records that they depend on. */
static void place_frames(struct perf_writer *writer, const struct record_stamp *stamp,
                         uint32_t process, const struct frame *frames, size_t depth,
                         uint32_t samples)
{
    writer->regions.samples += samples;
    writer->chain.count = writer->runs.count = 0;
    vec_reserve(&writer->chain, depth + 2);
    bool in_user = false;
    for (size_t done = 0; done < depth;) {
        struct region *region = regions_find(&writer->regions, &frames[done], &writer->out);
        side_band_tell_region(&writer->side_band, stamp, process, &writer->regions, region,
                              &writer->out);
        if (!in_user && !region->in_kernel) {
            vec_push(&writer->chain, (uint64_t)PERF_CONTEXT_USER);
            region->self_samples += samples;
            in_user = true;
        } else if (!done) {
            vec_push(&writer->chain, (uint64_t)PERF_CONTEXT_KERNEL);
        }
        done += add_run(writer, region, frames + done, depth - done, samples);
    }
}

static void put_marks(struct perf_writer *writer, const struct batch_sample *sample)
{
    struct sample_marks marks = {
        .time = sample->time,
        .thread = sample->thread,
        .count = sample->count,
        .state = (uint8_t)(sample->state + sample->reason * REASON_FACTOR),
        .cut = sample->depth > MAX_WRITTEN_DEPTH ? CUT_TOO_DEEP : sample->cut,
        .run_count = (uint16_t)writer->runs.count,
    };
    size_t runs_size = writer->runs.count * sizeof *writer->runs.items;
    size_t padded = (sizeof(uint32_t) + sizeof marks + runs_size + 7) / 8 * 8;
    put_u32(&writer->out, (uint32_t)(padded - sizeof(uint32_t)));
    put_bytes(&writer->out, &marks, sizeof marks);
    put_bytes(&writer->out, writer->runs.items, runs_size);
}

static void write_sample(struct perf_writer *writer, const struct batch_sample *sample,
                         const struct frame *frames)
{
    byte_buffer *out = &writer->out;
    struct record_stamp stamp = stamp_of(writer, sample);
    uint32_t process = side_band_tell_thread(&writer->side_band, &stamp, sample->thread_name, out);
    place_frames(writer, &stamp, process, frames, MIN(sample->depth, MAX_WRITTEN_DEPTH),
                 MAX(sample->count, 1));

    const uint64_t *chain = writer->chain.items;
    bool in_kernel = sample->depth && chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
    /* perf would count a wake-up's time twice. */
    bool is_note = sample->event == WAKEUP_EVENT;
    size_t note = is_note ? note_start(out, NOTE_WAKEUP) : 0;
    size_t start = record_start(out, PERF_RECORD_SAMPLE,
                                in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    put_u64(out, sample->event + 1U);
    put_u64(out, sample->depth ? chain[1] : 0);
    put_stamp(out, &stamp);
    put_u64(out, sample->weight);
    put_u64(out, writer->chain.count);
    put_bytes(out, chain, writer->chain.count * sizeof *chain);
    put_marks(writer, sample);
    record_finish(out, start);
    if (is_note)
        record_finish(out, note);
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->sample, b->sample);
}

void perf_writer_add(struct perf_writer *writer, const struct batch *batch)
{
    vec_each (update, &batch->threads)
        write_thread(writer, update);
    vec_each (update, &batch->processes)
        note_write(&writer->out, NOTE_PROCESS, update);

    writer->order.count = 0;
    vec_each (sample, &batch->samples)
        vec_push(&writer->order, (struct timed_sample){sample->time, sample});
    vec_sort(&writer->order, compare_times);
    vec_each (next, &writer->order) {
        const struct batch_sample *sample = next->sample;
        write_sample(writer, sample,
                     sample->depth ? batch->frames.items + sample->first_frame : NULL);
    }

    vec_each (loss, &batch->losses) {
        note_write(&writer->out, NOTE_LOSS, loss);
        side_band_tell_loss(&(struct record_stamp){-1, -1, writer->time, loss->cpu}, loss->count,
                            &writer->out);
    }
}

void perf_writer_add_pause(struct perf_writer *writer, struct pause_note pause)
{
    note_write(&writer->out, pause.event == WHOLE_RUN ? NOTE_PAUSE : NOTE_EVENT_PAUSE, &pause);
}

void perf_writer_end_round(struct perf_writer *writer)
{
    regions_write_names(&writer->regions, &writer->out);
    if (writer->out.count)
        record_finish(&writer->out, record_start(&writer->out, TOOL_FINISHED_ROUND, 0));
}

void perf_writer_prune(struct perf_writer *writer)
{
    regions_prune(&writer->regions, &writer->out);
    if (writer->ended.count < 2 * KEPT_ENDED_THREADS)
        return;
    size_t dropped = writer->ended.count - KEPT_ENDED_THREADS;
    uint32_t *serials = writer->ended.items;
    for (size_t i = 0; i < dropped; i++)
        map_remove(&writer->tasks, serials[i]);
    memmove(serials, serials + dropped, KEPT_ENDED_THREADS * sizeof *serials);
    writer->ended.count = KEPT_ENDED_THREADS;
}

void perf_writer_end(struct perf_writer *writer, uint64_t end, const struct run_facts *facts)
{
    regions_settle_names(&writer->regions, &writer->out);
    write_facts(writer, facts);
    note_write(&writer->out, NOTE_END, &end);
}

byte_buffer *perf_writer_take(struct perf_writer *writer)
{
    if (writer->compression_level) {
        compressor_move(&writer->compressor, &writer->out, &writer->compressed);
        return &writer->compressed;
    }
    return &writer->out;
}

void perf_writer_free(struct perf_writer *writer)
{
    compressor_free(&writer->compressor);
    vec_free(&writer->compressed);
    vec_free(&writer->out);
    regions_free(&writer->regions);
    side_band_free(&writer->side_band);
    map_free(&writer->tasks);
    vec_free(&writer->ended);
    vec_free(&writer->order);
    vec_free(&writer->chain);
    vec_free(&writer->runs);
}
