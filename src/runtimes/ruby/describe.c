#include "describe.h"

#include "function.h"
#include "import_root.h"

#include <stdio.h>
#include <string.h>

#define MAX_NAME_BYTES 256

/* A text that does not fit is cut. */
static bool read_text(const struct interpreter *interpreter, struct walk *walk,
                      struct ruby_text text, char *into, size_t capacity)
{
    size_t size = MIN(text.size, capacity - 1);
    into[size] = '\0';
    if (size && ruby_is_constant(walk, text))
        return object_read_code(interpreter->object, text.address - interpreter->bias, into,
                                size) == size;
    return !size || walk_read(walk, into, text.address, (uint32_t)size);
}

/* The length of "block in ", "block (2 levels) in ", "rescue in block in " and their like. */
static size_t nesting_length(const char *label)
{
    const char *rest = label;
    while (!strncmp(rest, "block ", 6) || !strncmp(rest, "rescue ", 7) ||
           !strncmp(rest, "ensure ", 7)) {
        const char *in = strstr(rest, " in ");
        if (!in)
            break;
        rest = in + 4;
    }
    return (size_t)(rest - label);
}

/* Whether code with this label belongs to the method whose environment it has. From 3.4 on, a
 * string that the method evaluates no longer takes its label. */
static bool is_within(const char *label, const char *method)
{
    return method[0] && (!strcmp(label, method) || !strcmp(label, "<compiled>"));
}

static void append(char *name, size_t capacity, const char *text, size_t length)
{
    size_t used = strlen(name);
    snprintf(name + used, capacity - used, "%.*s", (int)length, text);
}

static bool read_name(const struct interpreter *interpreter, struct walk *walk,
                      const struct script_frame *frame, const struct ruby_function *function,
                      char *name, size_t capacity)
{
    char label[MAX_NAME_BYTES], method[MAX_NAME_BYTES], owner[MAX_NAME_BYTES];
    if (!read_text(interpreter, walk, function->label, label, sizeof label) ||
        !read_text(interpreter, walk, function->method_name, method, sizeof method) ||
        !read_text(interpreter, walk, function->owner.name, owner, sizeof owner))
        return false;
    size_t nesting = nesting_length(label);
    if ((function->definition.type & CRUBY_DEFINITION_TYPE_MASK) == CRUBY_DEFINED_BY_BLOCK) {
        /* The label tells where define_method was called, and counts its block as a level. */
        if (!strncmp(label, "block ", 6))
            nesting = (size_t)snprintf(label, sizeof label, "block in ");
        else if (nesting)
            nesting = strlen("rescue in ");
    } else if (!(frame->flags & RUBY_FRAME_IS_METHOD) && !is_within(label + nesting, method)) {
        append(name, capacity, label, sizeof label);
        return name[0];
    }
    append(name, capacity, label, nesting);
    /* A class within an anonymous one has an address in its name, which differs between runs. */
    if (owner[0] && owner[0] != '#') {
        append(name, capacity, owner, sizeof owner);
        append(name, capacity, function->owner.is_singleton ? "." : "#", 1);
    }
    append(name, capacity, method, sizeof method);
    return name[0];
}

/* How many entries of the line table start at this word of bytecode or before it, given how many
 * start before it. */
static uint32_t rank_at(const uint64_t *ranks, uint32_t word, uint32_t rank_before)
{
    if (word < WORDS_WITH_OWN_RANK)
        return ranks[word / 9] >> (word % 9 * 7) & 0x7f;
    word -= WORDS_WITH_OWN_RANK;
    const struct cruby_rank_block *blocks = (const void *)(ranks + WORDS_WITH_OWN_RANK / 9);
    const uint64_t *bits = blocks[word / WORDS_PER_RANK_BLOCK].bits;
    return rank_before + (uint32_t)(bits[word % WORDS_PER_RANK_BLOCK / 64] >> word % 64 & 1);
}

static void read_lines(struct walk *walk, const struct ruby_function *function,
                       struct function_description *description)
{
    const struct cruby_line_table *table = &function->lines;
    uint32_t words = function->body.bytecode_words;
    if (!table->count || table->count > words || words > MAX_BYTECODE_WORDS)
        return;
    uint32_t entry_size = ruby_image_of(walk)->layout.line_entry_size;
    uint32_t ranks_size = (uint32_t)ruby_ranks_size(words);
    int32_t *entries = mem_zalloc(table->count, entry_size);
    uint64_t *ranks = mem_zalloc(ranks_size, 1);
    if (walk_read(walk, entries, table->entries, table->count * entry_size) &&
        (table->count == 1 || walk_read(walk, ranks, table->ranks, ranks_size))) {
        uint32_t rank = 0, last_line = 0;
        for (uint32_t word = 0; word < words; word++) {
            rank = table->count == 1 ? 1 : rank_at(ranks, word, rank);
            int32_t line = 0;
            if (rank && rank <= table->count)
                line = MAX(entries[(size_t)(rank - 1) * entry_size / sizeof *entries], 0);
            if ((uint32_t)line != last_line)
                vec_push(&description->lines, (struct line_start){word * 8, (uint32_t)line});
            last_line = (uint32_t)line;
        }
    }
    free(entries);
    free(ranks);
}

bool ruby_describe(const struct interpreter *interpreter, struct walk *walk,
                   const struct script_frame *frame, struct function_description *description)
{
    struct ruby_function function, again;
    if (!ruby_find_names(walk, frame, &function) ||
        !read_name(interpreter, walk, frame, &function, description->name,
                   sizeof description->name) ||
        !read_text(interpreter, walk, function.real_path, description->path,
                   sizeof description->path))
        return false;
    const char *file = ruby_less_import_root(interpreter->state, description->path);
    append(description->file, sizeof description->file, file, strlen(file));
    read_lines(walk, &function, description);
    /* In a live process, the function may have been freed between the reads. */
    return ruby_find_names(walk, frame, &again);
}
