#include "folded_reader.h"

#include <symtop/clock.h>
#include <symtop/string_pool.h>
#include <symtop/text.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_LINE_SIZE ((size_t)4 << 20)
#define MAX_DEPTH 4096
#define MAX_LINE_COUNT UINT64_C(10000000000000)
#define MAX_TOTAL_COUNT UINT64_C(1000000000000000000)
#define JUDGED_LINES 100
#define FUNCTION_SIZE 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DIGITS "0123456789"

enum line_kind {
    LINE_IGNORED, /* blank, or a comment */
    LINE_STACK,
    LINE_FOREIGN,
};

struct stack_line {
    char *stack;
    uint64_t count;
    bool rounded;
};

/* The names with one ending become the functions of one object. */
static const struct {
    const char *ending, *object_name;
    enum object_kind kind;
} name_kinds[] = {
    {"_[k]", "[kernel]", OBJECT_KERNEL},
    {"_[j]", "[jit]", OBJECT_JIT},
    {"", "[folded]", OBJECT_ELF},
};

struct folded_reader {
    struct recording_file *recording;
    VEC(char) line;
    uint64_t line_number;
    VEC(char *) fields;
    struct batch batch;
    struct string_pool threads, names[COUNT_OF(name_kinds)];
    struct object *objects[COUNT_OF(name_kinds)];
    uint64_t total, stacks, rounded, doubly_counted, foreign, first_foreign;
};

/* The last word, if it follows others and is a number; else NULL. */
static char *last_number(char *text)
{
    char *word = text + strlen(text);
    while (word > text && !isspace((unsigned char)word[-1]))
        word--;
    const char *end = word + strspn(word, DIGITS);
    if (end > word && *end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    return word > text && end > word && !*end ? word : NULL;
}

static enum line_kind parse_line(char *text, struct stack_line *line)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text = text_trim(text);
    char *number = last_number(text), *fraction;
    /* A thread's name may start with # too. */
    if (!*text || (*text == '#' && !(number && strchr(text, ';'))))
        return LINE_IGNORED;
    if (!number)
        return LINE_FOREIGN;
    number[-1] = '\0';
    uint64_t whole = strtoull(number, &fraction, 10);
    fraction += *fraction == '.';
    *line = (struct stack_line){.stack = text_trim(text),
                                .count = MIN(whole, MAX_LINE_COUNT + 1) + (*fraction >= '5'),
                                .rounded = fraction[strspn(fraction, "0")] != '\0'};
    return LINE_STACK;
}

bool folded_recognize(const char *text, size_t size, bool all)
{
    if (memchr(text, '\0', size))
        return false;
    char *copy = mem_strndup(text, size), *rest = copy;
    size_t counts[LINE_FOREIGN + 1] = {0};
    bool nested = false;
    while (rest && counts[LINE_STACK] + counts[LINE_FOREIGN] < JUDGED_LINES) {
        char *next = strsep(&rest, "\r\n");
        struct stack_line line;
        /* A first line may be longer than what was read. */
        enum line_kind kind = rest || all         ? parse_line(next, &line)
                              : strchr(next, ';') ? LINE_STACK
                                                  : LINE_IGNORED;
        counts[kind]++;
        nested |= kind == LINE_STACK && strchr(next, ';');
    }
    free(copy);
    /* Much other text has some lines that end in a number. */
    return counts[LINE_STACK] && counts[LINE_FOREIGN] <= (nested ? counts[LINE_STACK] + 3 : 0);
}

/* Returns 1, or 0 at the end. */
static int read_line(struct folded_reader *reader, struct error *error)
{
    struct input *input = &reader->recording->input;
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

static uint32_t thread_of(struct folded_reader *reader, const char *name)
{
    size_t known = reader->threads.texts.count;
    uint32_t serial = string_pool_add(&reader->threads, name) + 1;
    if (serial > known) {
        struct thread_update update = {
            .thread = serial, .process = serial, .pid = -1, .tid = -1, .ended = TIME_NEVER};
        text_copy(update.name, sizeof update.name, name);
        vec_push(&reader->batch.threads, update);
    }
    return serial;
}

static struct frame frame_of(struct folded_reader *reader, char *name)
{
    size_t length = strlen(name), kind = 0, ending;
    while (ending = strlen(name_kinds[kind].ending),
           length <= ending || strcmp(name + length - ending, name_kinds[kind].ending) != 0)
        kind++;
    name[length - ending] = '\0';

    struct object **object = &reader->objects[kind];
    if (!*object)
        *object = object_store_new_named(reader->recording->sink->store, name_kinds[kind].kind,
                                         name_kinds[kind].object_name);
    size_t known = reader->names[kind].texts.count;
    uint64_t id = string_pool_add(&reader->names[kind], name), address = (id + 1) * FUNCTION_SIZE;
    if (id == known)
        object_add_symbol(*object, address, FUNCTION_SIZE, name);
    return (struct frame){*object, address};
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
    if (first < end && strcmp(*first, "[truncated]") == 0) {
        sample->cut = CUT_IMPORTED;
        first++;
    }
    if (end - first > MAX_DEPTH) {
        sample->cut = CUT_TOO_DEEP;
        first = end - MAX_DEPTH;
    }
    sample->depth = (uint32_t)(end - first);
    return first;
}

static void add_stack(struct folded_reader *reader, const struct stack_line *line)
{
    struct batch *batch = &reader->batch;
    struct batch_sample sample = {.cpu = UINT32_MAX, .first_frame = (uint32_t)batch->frames.count};
    char **names = split_stack(reader, line->stack, &sample);
    sample.thread = thread_of(reader, sample.thread_name);
    for (size_t i = sample.depth; i-- > 0;) {
        struct frame frame = frame_of(reader, names[i]);
        vec_push(&batch->frames, frame);
    }
    batch_use_frames(batch, sample.first_frame);
    for (uint64_t left = line->count; left; left -= sample.count) {
        sample.weight = sample.count = (uint32_t)MIN(left, UINT32_MAX);
        vec_push(&batch->samples, sample);
    }
    recording_file_send_if_full(reader->recording, batch);
}

static int take_line(struct folded_reader *reader, struct error *error)
{
    struct stack_line line;
    bool is_text = strlen(reader->line.items) == reader->line.count;
    enum line_kind kind = is_text ? parse_line(reader->line.items, &line) : LINE_FOREIGN;
    if (kind == LINE_FOREIGN && !reader->foreign++)
        reader->first_foreign = reader->line_number;
    if (kind != LINE_STACK)
        return 0;
    reader->total += line.count;
    if (line.count > MAX_LINE_COUNT || reader->total > MAX_TOTAL_COUNT)
        return error_set(error, ERANGE,
                         "line %" PRIu64 " of %s passes the limit of 10^13 samples a line or "
                         "10^18 in all; use a coarser unit",
                         reader->line_number, reader->recording->name);
    reader->stacks++;
    reader->rounded += line.rounded;
    reader->doubly_counted += last_number(line.stack) != NULL;
    if (line.count)
        add_stack(reader, &line);
    return 0;
}

static void warn_of_doubts(const struct folded_reader *reader)
{
    if (reader->foreign)
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_FOLDED_NO_COUNT, reader->recording->short_name,
                                        reader->foreign, reader->first_foreign));
    if (reader->rounded)
        recording_file_warn(
            reader->recording,
            notice_make(NOTICE_FOLDED_ROUNDED, reader->recording->short_name, reader->rounded));
    if (reader->stacks > 1 && reader->doubly_counted == reader->stacks)
        recording_file_warn(reader->recording,
                            notice_make(NOTICE_FOLDED_TWO_COUNTS, reader->recording->short_name));
}

int folded_load(struct recording_file *recording, struct error *error)
{
    const struct recording_sink *sink = recording->sink;
    struct run_facts *facts = mem_zalloc(1, sizeof *facts);
    facts->has_stacks = true;
    sink->describe(sink->context, facts);
    free(facts);
    sink->begin(sink->context, 0,
                &(struct event_info){.name = "samples", .type = PERF_TYPE_RAW, .period = 1}, 1);

    struct folded_reader reader = {.recording = recording};
    int result;
    while ((result = read_line(&reader, error)) > 0 && (result = take_line(&reader, error)) == 0)
        continue;
    recording_file_send(recording, &reader.batch);
    if (result == 0)
        warn_of_doubts(&reader);

    vec_free(&reader.line);
    vec_free(&reader.fields);
    batch_free(&reader.batch);
    string_pool_free(&reader.threads);
    for (size_t i = 0; i < COUNT_OF(reader.names); i++)
        string_pool_free(&reader.names[i]);
    return result;
}
