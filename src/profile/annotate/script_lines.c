#include "script_lines.h"

#include "../query/source_text.h"
#include "missing.h"

#include <inttypes.h>
#include <string.h>

/* Frames tell lines, but not where a function begins and ends, so each is shown with so many
 * around it. */
#define CONTEXT_LINES 12

struct script_listing {
    struct annotation *annotation;
    struct source_text source;
    const char *path;
    bool is_readable;
    uint32_t last_line; /* that is listed */
};

static void add_heading(struct annotation *annotation, const char *text)
{
    vec_push(&annotation->lines,
             (struct annotation_line){.kind = LINE_FILE, .text = mem_strdup(text)});
}

/* Lists the lines from `first` up to, and not with, `end`. */
static void add_context(struct script_listing *listing, uint32_t first, uint32_t end)
{
    for (char *text; first < end && (text = source_text_line(&listing->source, first)); first++) {
        vec_push(&listing->annotation->lines,
                 (struct annotation_line){.kind = LINE_SOURCE, .line = first, .text = text});
        listing->last_line = first;
    }
}

static void add_hit(struct script_listing *listing, const struct code_hit *hit, char *text,
                    uint32_t line)
{
    vec_push(&listing->annotation->lines, (struct annotation_line){.kind = LINE_SOURCE,
                                                                   .line = line,
                                                                   .text = text,
                                                                   .self = hit->self,
                                                                   .calls = hit->calls});
}

static void add_sampled_line(struct script_listing *listing, const struct code_hit *hit,
                             uint32_t line)
{
    uint32_t last = listing->last_line;
    if (last)
        add_context(listing, last + 1, MIN(line, last + 1 + CONTEXT_LINES));
    uint32_t first = MAX(line - MIN(line, CONTEXT_LINES), listing->last_line + 1);
    if (!last || (listing->is_readable && first > listing->last_line + 1))
        add_heading(listing->annotation, listing->path);
    add_context(listing, first, line);
    char *text = source_text_line(&listing->source, line);
    if (!text)
        annotation_note_missing(listing->annotation,
                                (struct advice){"the source is shorter than the script that ran",
                                                "check out the version that ran"});
    add_hit(listing, hit, text ? text : mem_printf("%s:%" PRIu32, basename(listing->path), line),
            line);
    listing->last_line = line;
}

static uint32_t line_of(const struct code_hit *hit)
{
    return hit->address <= INT32_MAX ? (uint32_t)hit->address : 0;
}

/* The hits are of one object. */
static void list_script(struct annotation *annotation, const struct code_hit *hits, size_t count)
{
    struct script_function function;
    object_script_function(hits->object, &function);
    struct script_listing listing = {.annotation = annotation,
                                     .path = *function.path ? function.path : function.file};
    struct code_hit unplaced = {0};
    if (*listing.path) {
        int result = source_text_open(&listing.source, hits->object, listing.path);
        listing.is_readable = result == 0;
        if (result < 0)
            annotation_note_unreadable(annotation, listing.path, result);
    }
    for (size_t i = 0; i < count; i++) {
        if (line_of(&hits[i]) && *listing.path) {
            add_sampled_line(&listing, &hits[i], line_of(&hits[i]));
        } else {
            amount_add(&unplaced.self, hits[i].self);
            amount_add(&unplaced.calls, hits[i].calls);
        }
    }
    if (listing.last_line)
        add_context(&listing, listing.last_line + 1, listing.last_line + 1 + CONTEXT_LINES);
    else
        annotation_note_missing(annotation, object_line_advice(hits->object));
    if (!amount_is_zero(unplaced.self) || !amount_is_zero(unplaced.calls))
        add_hit(&listing, &unplaced, mem_strdup("(no line)"), 0);
    source_text_close(&listing.source);
}

void annotate_script(struct annotation *annotation, const struct code_hits *hits)
{
    const struct code_hit *all = hits->all.items;
    for (size_t first = 0, end = 0; first < hits->all.count; first = end) {
        while (end < hits->all.count && all[end].object == all[first].object)
            end++;
        list_script(annotation, all + first, end - first);
    }
}
