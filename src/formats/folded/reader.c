#include "reader.h"

#include "line.h"
#include "names.h"

#include <symtop/text.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MAX_LINE_SIZE ((size_t)4 << 20)
#define MAX_DEPTH 4096
#define MAX_LINE_COUNT 1e13
#define MAX_TOTAL_WEIGHT 1e18
/* Less rounding than this part of the total moves no share as it is printed. */
#define NOTABLE_ROUNDING 5e-5

struct folded_reader {
    struct recording_file *recording;
    struct input *text;
    VEC(char) line;
    uint64_t line_number;
    VEC(char *) fields;
    struct batch batch;
    struct folded_names *names;
    uint64_t scale, weight, samples;
    double carried, rounding; /* in units of weight */
    uint64_t stacks, rounded, doubly_counted, foreign, first_foreign;
};

/* Returns 1, or 0 at the end. */
static int read_line(struct folded_reader *reader, struct error *error)
{
    struct input *input = reader->text;
    reader->line.count = 0;
    reader->line_number++;
    const uint8_t *bytes;
    while ((bytes = input_peek(input, 1))) {
        size_t size = input_buffered(input), length = 0;
        while (length < size && bytes[length] != '\n' && bytes[length] != '\r')
            length++;
        if (reader->line.count + length > MAX_LINE_SIZE)
            return error_set(error, E2BIG, "line %" PRIu64 " of %s is longer than %zu MB",
                             reader->line_number, reader->recording->name, MAX_LINE_SIZE >> 20);
        vec_reserve(&reader->line, reader->line.count + length + 1);
        memcpy(reader->line.items + reader->line.count, bytes, length);
        reader->line.count += length;
        reader->line.items[reader->line.count] = '\0';
        input_skip(input, length);
        if (length < size) {
            bool may_be_pair = bytes[length] == '\r';
            input_skip(input, 1);
            if (may_be_pair && (bytes = input_peek(input, 1)) && *bytes == '\n')
                input_skip(input, 1);
            return 1;
        }
    }
    return reader->line.count > 0;
}

static uint8_t reason_named(const char *field)
{
    uint8_t reason = WAIT_REASON_COUNT - 1;
    while (reason && strcmp(field, wait_reason_name(reason)) != 0)
        reason--;
    return reason;
}

/* Splits the stack, and takes the thread and the marks off it. The rest are the frames. */
static char **split_stack(struct folded_reader *reader, char *stack, struct batch_sample *sample)
{
    reader->fields.count = 0;
    vec_reserve(&reader->fields, 1);
    while (stack) {
        char *field = text_trim(strsep(&stack, ";"));
        /* The thread may have no name, but a frame without one is an extra semicolon. */
        if (*field || !reader->fields.count)
            vec_push(&reader->fields, field);
    }
    char **first = reader->fields.items, **end = first + reader->fields.count;
    /* Some tools write no thread. A name too long for one, or alone on its line, is a function. */
    if (strlen(*first) < THREAD_NAME_SIZE) {
        text_copy(sample->thread_name, sizeof sample->thread_name, *first);
        first += end - first > 1 || !**first;
    }
    if (first < end && (!strcmp(end[-1], "[blocked]") || !strcmp(end[-1], "[runnable]")))
        sample->state = strcmp(*--end, "[blocked]") == 0 ? STATE_BLOCKED : STATE_RUNNABLE;
    if (first < end && sample->state == STATE_BLOCKED && (sample->reason = reason_named(end[-1])))
        end--;
    if (first < end && (!strcmp(*first, "[truncated]") || !strcmp(*first, "[evicted]")))
        sample->cut = strcmp(*first++, "[truncated]") == 0 ? CUT_IMPORTED : CUT_EVICTED;
    if (end - first > MAX_DEPTH) {
        sample->cut = CUT_TOO_DEEP;
        first = end - MAX_DEPTH;
    }
    sample->depth = (uint32_t)(end - first);
    return first;
}

/* What rounding takes from one line goes to the next, so that many light ones still add up. */
static uint64_t take_weight(struct folded_reader *reader, double count)
{
    double exact = count * (double)reader->scale, error = fabs(exact - round(exact));
    double weight = error < 0.01 ? round(exact) : fmax(round(exact + reader->carried), 0);
    reader->carried += exact - weight;
    reader->rounding += error;
    reader->rounded += error > 0;
    return (uint64_t)weight;
}

static void add_stack(struct folded_reader *reader, char *stack, uint64_t weight)
{
    struct batch *batch = &reader->batch;
    struct batch_sample sample = {.cpu = UINT32_MAX, .weight = weight};
    folded_names_resolve(reader->names, split_stack(reader, stack, &sample), &sample, batch);
    reader->weight += weight;
    uint64_t left = (reader->weight + reader->scale / 2) / reader->scale - reader->samples;
    reader->samples += left;
    do {
        sample.count = (uint32_t)MIN(left, UINT32_MAX);
        left -= sample.count;
        sample.weight = left ? MIN(weight, sample.count * reader->scale) : weight;
        weight -= sample.weight;
        vec_push(&batch->samples, sample);
    } while (left);
    recording_file_send_if_full(reader->recording, batch);
}

static int take_line(struct folded_reader *reader, struct error *error)
{
    struct stack_line line;
    bool is_text = strlen(reader->line.items) == reader->line.count;
    enum line_kind kind = is_text ? folded_parse_line(reader->line.items, &line) : LINE_FOREIGN;
    if (kind == LINE_FOREIGN && !reader->foreign++)
        reader->first_foreign = reader->line_number;
    if (kind != LINE_STACK)
        return 0;
    if (line.count > MAX_LINE_COUNT ||
        line.count * (double)reader->scale + (double)reader->weight > MAX_TOTAL_WEIGHT)
        return error_set(error, ERANGE,
                         "line %" PRIu64 " of %s passes the limit of 10^13 samples a line or "
                         "10^%.0f in all; use %s",
                         reader->line_number, reader->recording->name,
                         log10(MAX_TOTAL_WEIGHT / (double)reader->scale),
                         reader->scale > 1 ? "whole numbers" : "a coarser unit");
    reader->stacks++;
    reader->doubly_counted += line.has_two_counts;
    uint64_t weight = take_weight(reader, line.count);
    if (weight)
        add_stack(reader, line.stack, weight);
    return 0;
}

static void warn_of_doubts(const struct folded_reader *reader)
{
    if (reader->foreign)
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_FOLDED_NO_COUNT, reader->recording->short_name,
                                        reader->foreign, reader->first_foreign));
    if (folded_names_dropped(reader->names))
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_FOLDED_NAMES_DROPPED, reader->recording->short_name,
                                        folded_names_dropped(reader->names)));
    if (reader->rounding > NOTABLE_ROUNDING * (double)reader->weight)
        recording_file_warn(
            reader->recording,
            notice_make(NOTICE_FOLDED_ROUNDED, reader->recording->short_name, reader->rounded));
    if (reader->stacks > 1 && reader->doubly_counted == reader->stacks)
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_FOLDED_TWO_COUNTS, reader->recording->short_name));
}

int folded_load(struct recording_file *recording, struct input *text, struct error *error)
{
    const struct recording_sink *sink = recording->sink;
    struct run_facts *facts = mem_zalloc(1, sizeof *facts);
    facts->has_stacks = true;
    sink->describe(sink->context, facts);
    free(facts);
    size_t size = input_buffered(text);
    struct folded_reader reader = {
        .recording = recording,
        .text = text,
        .scale = folded_scale((const char *)input_peek(text, size), size),
    };
    struct event_info event = {.name = FOLDED_EVENT,
                               .type = PERF_TYPE_RAW,
                               .period = reader.scale,
                               .has_fractions = reader.scale > 1};
    sink->begin(sink->context, 0, &event, 1);
    if (!sink->store)
        return 0;
    reader.names = folded_names_new(sink);
    int result;
    while ((result = read_line(&reader, error)) > 0 && (result = take_line(&reader, error)) == 0)
        continue;
    recording_file_send(recording, &reader.batch);
    if (result == 0)
        warn_of_doubts(&reader);

    vec_free(&reader.line);
    vec_free(&reader.fields);
    batch_free(&reader.batch);
    folded_names_free(reader.names);
    return result;
}
