/* Arranges a function's listing around its source. */
#include "listing.h"
#include "source_text.h"

#include <symtop/string_pool.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_GAP_LINES 6 /* a longer stretch without instructions is left out */
#define NO_FILE UINT32_MAX

struct placed {
    uint32_t file;
    const struct listed_instruction *instruction;
};

struct arranger {
    struct annotation *annotation;
    struct object *object;
    struct string_pool files; /* in the order shown */
    VEC(struct placed) placed;
    VEC(struct source_text) texts; /* by file */
    size_t readable_files;
};

static void note_missing(struct annotation *annotation, struct advice advice)
{
    if (!advice.cause || *annotation->missing.cause)
        return;
    text_copy(annotation->missing.cause, sizeof annotation->missing.cause, advice.cause);
    text_copy(annotation->missing.remedy, sizeof annotation->missing.remedy,
              advice.remedy ? advice.remedy : "");
}

static void open_files(struct arranger *arranger)
{
    vec_each (path, &arranger->files.texts) {
        struct source_text text;
        int result = source_text_open(&text, arranger->object, *path);
        vec_push(&arranger->texts, text);
        arranger->readable_files += result == 0;
        if (result == 0)
            continue;
        char *cause = mem_printf("cannot read %.140s: %s", *path, strerror(-result));
        note_missing(arranger->annotation,
                     (struct advice){cause, "put the source there, or below --symfs"});
        free(cause);
    }
}

static void add_source(struct annotation *annotation, uint32_t line, char *text)
{
    struct annotation_line source = {.kind = LINE_SOURCE, .line = line, .text = text};
    vec_push(&annotation->lines, source);
}

static void add_source_lines(struct arranger *arranger, const struct placed *previous,
                             const struct placed *placed)
{
    struct annotation *annotation = arranger->annotation;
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
    struct source_text *source = &arranger->texts.items[placed->file];
    for (char *text; from < line && (text = source_text_line(source, from)); from++)
        add_source(annotation, from, text);
    char *text = source_text_line(source, line);
    if (!text)
        note_missing(annotation,
                     (struct advice){"the source is shorter than the debug information says",
                                     "check out the version that was built"});
    add_source(annotation, line, text ? text : mem_strdup(""));
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    if (a->file != b->file)
        return ORDER(a->file, b->file);
    int order = ORDER(a->instruction->line, b->instruction->line);
    return order ? order : ORDER(a->instruction, b->instruction);
}

/* Without any source, the instructions keep their order, and lines are merely named. */
static void arrange(struct arranger *arranger)
{
    struct annotation *annotation = arranger->annotation;
    if (arranger->readable_files)
        vec_sort(&arranger->placed, compare_placed);
    const struct placed *previous = NULL;
    size_t source = 0;
    vec_each (placed, &arranger->placed) {
        const struct listed_instruction *instruction = placed->instruction;
        if (!previous || previous->file != placed->file ||
            previous->instruction->line != instruction->line) {
            if (arranger->readable_files)
                add_source_lines(arranger, previous, placed);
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
                             const struct listing *listing)
{
    struct arranger arranger = {.annotation = annotation, .object = object};
    if (listing->home_file)
        string_pool_add(&arranger.files, listing->home_file);
    vec_each (instruction, &listing->instructions) {
        uint32_t file =
            instruction->file ? string_pool_add(&arranger.files, instruction->file) : NO_FILE;
        vec_push(&arranger.placed, (struct placed){file, instruction});
    }
    note_missing(annotation, listing->code_advice);
    if (!arranger.files.texts.count && !listing->loading)
        note_missing(annotation, object_line_advice(object));
    open_files(&arranger);
    arrange(&arranger);
    annotation->hottest = find_hottest(annotation);
    vec_each (text, &arranger.texts)
        source_text_close(text);
    vec_free(&arranger.texts);
    vec_free(&arranger.placed);
    string_pool_free(&arranger.files);
}

void query_annotation(struct profile *profile, const struct query *query,
                      const struct function *function, struct annotation *annotation)
{
    struct code_hits hits;
    code_hits_find(profile, query, function, &hits);
    *annotation = (struct annotation){.self = hits.self, .total = hits.total};
    if (function->object) {
        struct listing listing;
        listing_make(&listing, function, &hits, query->inline_frames);
        annotation->loading = listing.loading;
        annotate_listing(annotation, function->object, &listing);
        vec_free(&listing.instructions);
    } else {
        note_missing(annotation, (struct advice){"this is a mark, not code", "choose a function"});
    }
    vec_free(&hits.all);
}

void annotation_free(struct annotation *annotation)
{
    vec_each (line, &annotation->lines)
        free(line->text);
    vec_free(&annotation->lines);
}
