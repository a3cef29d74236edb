/* Arranges a function's listing around its source. */
#include <symtop/annotate.h>

#include "../query/source_text.h"
#include "listing.h"
#include "missing.h"
#include "script_lines.h"

#include <symtop/string_pool.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_GAP_LINES 6 /* a longer stretch without instructions is left out */
#define NO_FILE UINT32_MAX

struct placed_instruction {
    uint32_t file;
    const struct listed_instruction *instruction;
};

struct source_layout {
    struct annotation *annotation;
    struct object *object;
    struct string_pool files; /* in the order shown */
    VEC(struct placed_instruction) placed;
    VEC(struct source_text) texts; /* by file */
    size_t readable_files;
};

static void open_files(struct source_layout *layout)
{
    vec_each (path, &layout->files.texts) {
        struct source_text text;
        int result = source_text_open(&text, layout->object, *path);
        vec_push(&layout->texts, text);
        layout->readable_files += result == 0;
        if (result < 0)
            annotation_note_unreadable(layout->annotation, *path, result);
    }
}

static void add_source(struct annotation *annotation, uint32_t line, char *text)
{
    struct annotation_line source = {.kind = LINE_SOURCE, .line = line, .text = text};
    vec_push(&annotation->lines, source);
}

static void add_source_lines(struct source_layout *layout,
                             const struct placed_instruction *previous,
                             const struct placed_instruction *placed)
{
    struct annotation *annotation = layout->annotation;
    uint32_t line = placed->instruction->line, from = line;
    if (!previous || previous->file != placed->file) {
        const char *path = placed->file == NO_FILE ? "(no line)" : placed->instruction->file;
        vec_push(&annotation->lines,
                 (struct annotation_line){.kind = LINE_FILE, .text = mem_strdup(path)});
    } else if (line - previous->instruction->line <= MAX_GAP_LINES + 1) {
        from = previous->instruction->line + 1;
    }
    if (placed->file == NO_FILE)
        return;
    struct source_text *source = &layout->texts.items[placed->file];
    for (char *text; from < line && (text = source_text_line(source, from)); from++)
        add_source(annotation, from, text);
    char *text = source_text_line(source, line);
    if (!text)
        annotation_note_missing(
            annotation, (struct advice){"the source is shorter than the debug information says",
                                        "check out the version that was built"});
    add_source(annotation, line, text ? text : mem_strdup(""));
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_instruction *a = left, *b = right;
    if (a->file != b->file)
        return ORDER(a->file, b->file);
    int order = ORDER(a->instruction->line, b->instruction->line);
    return order ? order : ORDER(a->instruction, b->instruction);
}

/* Without any source, the instructions keep their order, and lines are merely named. */
static void arrange(struct source_layout *layout)
{
    struct annotation *annotation = layout->annotation;
    if (layout->readable_files)
        vec_sort(&layout->placed, compare_placed);
    const struct placed_instruction *previous = NULL;
    size_t source = 0;
    vec_each (placed, &layout->placed) {
        const struct listed_instruction *instruction = placed->instruction;
        if (!previous || previous->file != placed->file ||
            previous->instruction->line != instruction->line) {
            if (layout->readable_files)
                add_source_lines(layout, previous, placed);
            else if (instruction->file)
                add_source(
                    annotation, instruction->line,
                    mem_printf("%s:%" PRIu32, basename(instruction->file), instruction->line));
            source = annotation->lines.count - 1;
        }
        vec_push(&annotation->lines, instruction->shown);
        if (instruction->file) {
            amount_add(&annotation->lines.items[source].self, instruction->shown.self);
            amount_add(&annotation->lines.items[source].calls, instruction->shown.calls);
        }
        previous = placed;
    }
}

/* A source line comes before its instructions, and so wins a tie with one. */
static size_t find_hottest(const struct annotation *annotation)
{
    size_t hottest = 0;
    for (size_t i = 1; i < annotation->lines.count; i++) {
        const struct annotation_line *line = &annotation->lines.items[i];
        const struct annotation_line *best = &annotation->lines.items[hottest];
        if (line->self.weight == best->self.weight ? line->calls.weight > best->calls.weight
                                                   : line->self.weight > best->self.weight)
            hottest = i;
    }
    return hottest;
}

static void annotate_listing(struct annotation *annotation, struct object *object,
                             const struct code_listing *listing)
{
    struct source_layout layout = {.annotation = annotation, .object = object};
    if (listing->home_file)
        string_pool_add(&layout.files, listing->home_file);
    vec_each (instruction, &listing->instructions) {
        uint32_t file =
            instruction->file ? string_pool_add(&layout.files, instruction->file) : NO_FILE;
        vec_push(&layout.placed, (struct placed_instruction){file, instruction});
    }
    annotation_note_missing(annotation, listing->code_advice);
    if (!layout.files.texts.count && !listing->loading)
        annotation_note_missing(annotation, object_line_advice(object));
    open_files(&layout);
    arrange(&layout);
    vec_each (text, &layout.texts)
        source_text_close(text);
    vec_free(&layout.texts);
    vec_free(&layout.placed);
    string_pool_free(&layout.files);
}

void query_annotation(struct profile *profile, const struct query *query,
                      const struct function *function, struct annotation *annotation)
{
    *annotation = (struct annotation){0};
    if (function->kind == FUNCTION_MARK) {
        annotation_note_missing(annotation,
                                (struct advice){"this is a mark, not code", "choose a function"});
        return;
    }
    struct code_hits hits;
    code_hits_find(profile, query, function, &hits);
    *annotation =
        (struct annotation){.self = hits.self, .total = hits.total, .loading = hits.loading};
    if (!hits.all.count) {
        annotation_note_missing(annotation,
                                (struct advice){"the history no longer has this function",
                                                "go back, and choose it again"});
    } else if (function->script) {
        annotate_script(annotation, &hits);
    } else {
        struct code_listing listing;
        listing_make(&listing, function, &hits, query->inline_frames);
        annotation->loading = listing.loading;
        annotate_listing(annotation, hits.all.items[0].object, &listing);
        vec_free(&listing.instructions);
    }
    annotation->hottest = find_hottest(annotation);
    code_hits_free(&hits);
}
