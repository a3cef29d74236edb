/* One line a stack, as flamegraph.pl and speedscope read them. */
#include "counts.h"
#include "exports.h"

#include <symtop/string_pool.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <string.h>

struct folded_line {
    const char *stack;
    struct amount amount, baseline;
};

struct folder {
    VEC(char *) frames; /* by function id */
    VEC(char) stack;
    struct string_pool stacks;
    VEC(struct folded_line) lines; /* by id in the pool */
};

/* A semicolon would start another frame. */
static char *make_frame(char *name)
{
    for (char *at = text_clean(name); (at = strchr(at, ';'));)
        *at = ':';
    return name;
}

static const char *frame_of(struct folder *folder, const struct stack_entry *entry)
{
    const struct function *function = entry->function;
    static const char *const suffixes[] = {
        [FUNCTION_USER] = "",        [FUNCTION_KERNEL] = "_[k]", [FUNCTION_JIT] = "_[j]",
        [FUNCTION_INLINED] = "_[i]", [FUNCTION_MARK] = "",
    };
    /* A script's function is the same one where it is inlined. */
    bool is_inlined = function->script && (entry->frame.address & SCRIPT_INLINED);
    size_t index = 2 * (size_t)function->id + is_inlined;
    while (folder->frames.count <= index)
        vec_push(&folder->frames, NULL);
    char **frame = &folder->frames.items[index];
    /* Each version of compiled code has a name of its own. */
    if (!*frame || (function->kind == FUNCTION_JIT && !function->script)) {
        free(*frame);
        *frame =
            make_frame(mem_printf("%s%s", function->script ? function->short_name : entry->name,
                                  suffixes[is_inlined ? FUNCTION_INLINED : function->kind]));
    }
    return *frame;
}

static void extend_stack(struct folder *folder, const char *text)
{
    size_t length = strlen(text);
    vec_reserve(&folder->stack, folder->stack.count + length + 1);
    memcpy(folder->stack.items + folder->stack.count, text, length + 1);
    folder->stack.count += length;
}

static void add_stack(struct folder *folder, const struct selected_stack *stack)
{
    size_t start = folder->stack.count;
    extend_stack(folder, *stack->thread_name ? stack->thread_name : "[unknown]");
    make_frame(folder->stack.items + start);
    for (size_t i = 0; i < stack->depth; i++) {
        extend_stack(folder, ";");
        extend_stack(folder, frame_of(folder, &stack->entries[i]));
    }
}

static void end_line(struct folder *folder, struct amount amount)
{
    uint32_t id = string_pool_add(&folder->stacks, folder->stack.items);
    folder->stack.count = 0;
    if (id == folder->lines.count)
        vec_push(&folder->lines,
                 (struct folded_line){.stack = string_pool_text(&folder->stacks, id)});
    amount_add(&folder->lines.items[id].amount, amount);
}

static void fold(void *folder, const struct selected_stack *stack)
{
    add_stack(folder, stack);
    end_line(folder, stack->amount);
}

/* No name holds a newline once it is cleaned. */
static void fold_pair(void *folder, const struct selected_stack *waiter,
                      const struct selected_stack *waker)
{
    add_stack(folder, waiter);
    extend_stack(folder, "\n");
    add_stack(folder, waker);
    end_line(folder, waiter->amount);
}

static void folder_free(struct folder *folder)
{
    vec_each (frame, &folder->frames)
        free(*frame);
    vec_free(&folder->frames);
    vec_free(&folder->stack);
    vec_free(&folder->lines);
    string_pool_free(&folder->stacks);
}

static int compare_lines(const void *left, const void *right)
{
    const struct folded_line *a = left, *b = right;
    return strcmp(a->stack, b->stack);
}

/* Counts that came with fractions leave with them. The period is a power of ten. */
static void print_fraction(const struct folded_line *line, uint64_t period, FILE *out)
{
    uint64_t fraction = line->amount.weight % period;
    int digits = snprintf(NULL, 0, "%" PRIu64, period) - 1;
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        digits--;
    fprintf(out, "%s %" PRIu64, line->stack, line->amount.weight / period);
    if (fraction)
        fprintf(out, ".%0*" PRIu64, digits, fraction);
    fputc('\n', out);
}

static int write_folded(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    struct folder folder = {0};
    struct totals totals;
    query_stacks(report->profile, report->query, fold, &folder, &totals);
    vec_sort(&folder.lines, compare_lines);

    struct count_series series = {.event = profile_event(report->profile, report->query->event),
                                  .whole = totals.shown};
    vec_each (line, &folder.lines) {
        uint64_t count = counts_next(&series, line->amount);
        if (series.event->has_fractions && line->amount.weight)
            print_fraction(line, series.event->period, out);
        else if (count)
            fprintf(out, "%s %" PRIu64 "\n", line->stack, count);
    }
    folder_free(&folder);
    return 0;
}

/* Two counts a line, as flamegraph.pl takes them for a differential graph. */
static int write_folded_diff(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    struct folder folder = {0};
    struct query earlier = *report->query;
    earlier.window = earlier.baseline;
    struct totals totals;
    const struct event_info *event = profile_event(report->profile, earlier.event);
    query_stacks(report->profile, &earlier, fold, &folder, &totals);
    struct count_series before = {.event = event, .whole = totals.shown};
    vec_each (line, &folder.lines)
        *line = (struct folded_line){.stack = line->stack, .baseline = line->amount};
    /* A function's id may go to another between two queries. */
    vec_each (frame, &folder.frames)
        free(*frame);
    folder.frames.count = 0;
    query_stacks(report->profile, report->query, fold, &folder, &totals);
    struct count_series after = {.event = event, .whole = totals.shown};
    vec_sort(&folder.lines, compare_lines);
    vec_each (line, &folder.lines) {
        uint64_t was = counts_next(&before, line->baseline), is = counts_next(&after, line->amount);
        if (was || is)
            fprintf(out, "%s %" PRIu64 " %" PRIu64 "\n", line->stack, was, is);
    }
    folder_free(&folder);
    return 0;
}

static int compare_heaviest_first(const void *left, const void *right)
{
    const struct folded_line *a = left, *b = right;
    int order = ORDER(b->amount.weight, a->amount.weight);
    return order ? order : compare_lines(a, b);
}

void folded_each_wakeup(const struct report *report, folded_wakeup_visitor *visit, void *context)
{
    struct folder folder = {0};
    query_wakeups(report->profile, report->query, fold_pair, &folder);
    vec_sort(&folder.lines, compare_heaviest_first);
    vec_each (line, &folder.lines) {
        char *waiter = mem_strdup(line->stack), *waker = waiter;
        strsep(&waker, "\n");
        visit(context, waiter, waker, line->amount.weight);
        free(waiter);
    }
    folder_free(&folder);
}

const struct format format_folded = {.name = "folded",
                                     .endings = {".folded"},
                                     .all_frames = true,
                                     .write = write_folded,
                                     .write_diff = write_folded_diff};
