/* A flame graph with its root at the top. Each frame is an <svg> of its own, which clips its label,
 * and is placed in percent, so the picture fits any window even where scripts do not run. */
#include "counts.h"
#include "exports.h"
#include "svg_page.h"

#include <symtop/comparison.h>
#include <symtop/map.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MAX_FRAMES 50000
#define FRAME_HEIGHT 17
#define GRAPH_TOP 116
#define LEAST_PERCENT 0.02 /* narrower frames wait for a zoom */
#define FULL_CHANGE 5.0    /* points against the baseline that get the deepest colour */

struct placed_frame {
    const struct tree_node *node;
    uint64_t start;
    unsigned depth;
};

struct painter {
    FILE *out;
    const struct report *report;
    struct tree tree;
    struct comparison comparison;
    VEC(struct placed_frame) frames; /* depth first */
    unsigned deepest;
};

static void print_escaped(FILE *out, const char *text)
{
    char *clean = text_cleaned(text);
    for (const char *at = clean; *at; at++) {
        if (strchr("<>&'\"", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
    free(clean);
}

static int compare_backwards(const void *left, const void *right)
{
    const struct function *a = ((const struct placed_frame *)left)->node->function;
    const struct function *b = ((const struct placed_frame *)right)->node->function;
    int order = strcmp(b->name, a->name);
    return order ? order : strcmp(b->module, a->module);
}

static void place_frames(struct painter *painter)
{
    const struct tree_node *nodes = painter->tree.nodes.items;
    VEC(struct placed_frame) waiting = {0};
    if (nodes[0].total.weight)
        vec_push(&waiting, (struct placed_frame){nodes, 0, 0});
    while (waiting.count) {
        struct placed_frame frame = waiting.items[--waiting.count];
        vec_push(&painter->frames, frame);
        painter->deepest = MAX(painter->deepest, frame.depth);
        size_t first = waiting.count;
        for (uint32_t at = frame.node->first_child; at; at = nodes[at].next_sibling)
            if (nodes[at].total.weight)
                vec_push(&waiting, (struct placed_frame){&nodes[at], 0, frame.depth + 1});
        qsort(waiting.items + first, waiting.count - first, sizeof frame, compare_backwards);
        for (size_t i = waiting.count; i-- > first;) {
            waiting.items[i].start = frame.start;
            frame.start += waiting.items[i].node->total.weight;
        }
    }
    vec_free(&waiting);
}

static struct change change_of(const struct painter *painter, const struct tree_node *node)
{
    return comparison_change(&painter->comparison, node->baseline_weight, node->total.weight);
}

static void print_colour(const struct painter *painter, const struct tree_node *node)
{
    static const int hues[] = {[FUNCTION_USER] = 25,
                               [FUNCTION_KERNEL] = 350,
                               [FUNCTION_JIT] = 95,
                               [FUNCTION_INLINED] = 160};
    const struct function *function = node->function;
    int hue = 0, saturation = 0, lightness = 82;
    if (function && painter->report->query->has_baseline) {
        struct change found = change_of(painter, node);
        double change = change_is_significant(found) ? found.points : 0;
        hue = change > 0 ? 10 : 215;
        saturation = change == 0 ? 0 : 85;
        lightness = 92 - (int)(30 * fmin(fabs(change) / FULL_CHANGE, 1));
    } else if (function && node->waiting_weight > node->total.weight / 2) {
        hue = 210;
        saturation = 70;
    } else if (function && function->kind != FUNCTION_MARK) {
        uint64_t hash = hash_mix(hash_bytes(function->name, strlen(function->name)));
        hue = hues[function->kind] + (int)(hash % 25);
        saturation = 80;
        lightness = 66 + (int)(hash / 25 % 10);
    }
    fprintf(painter->out, "hsl(%d,%d%%,%d%%)", hue, saturation, lightness);
}

static void print_title(const struct painter *painter, const struct tree_node *node)
{
    const struct report *report = painter->report;
    FILE *out = painter->out;
    fputs("<title>", out);
    print_escaped(out, node->function ? node->function->name : "all");
    if (node->function && *node->function->module) {
        fputs(" in ", out);
        print_escaped(out, node->function->module);
    }
    struct count_series alone = {.event = profile_event(report->profile, report->query->event),
                                 .whole = painter->tree.totals.shown};
    uint64_t count = counts_next(&alone, node->total);
    fprintf(out, ": %" PRIu64 " sample%s, %.2f%%", count, plural(count, "s"),
            amount_percent(node->total, painter->tree.totals.zoomed));
    if (report->query->has_baseline) {
        struct change change = change_of(painter, node);
        fprintf(out, ", %+.2f against the baseline (%+.2f to %+.2f%s)", change.points, change.low,
                change.high, change_is_significant(change) ? "" : ", within the noise");
    }
    fprintf(out, "%s</title>", node->pruned ? " (its callees are left out)" : "");
}

static void print_frame(const struct painter *painter, const struct placed_frame *frame)
{
    FILE *out = painter->out;
    const struct tree_node *node = frame->node;
    struct amount all = painter->tree.nodes.items[0].total;
    double width = amount_percent(node->total, all);
    fprintf(out,
            "<svg class='frame%s' x='%.4f%%' y='%u' width='%.4f%%' height='%d' data-depth='%u' "
            "data-start='%" PRIu64 "' data-width='%" PRIu64 "' data-name='",
            width < LEAST_PERCENT ? " hidden" : "",
            amount_percent((struct amount){.weight = frame->start}, all),
            GRAPH_TOP + frame->depth * FRAME_HEIGHT, width, FRAME_HEIGHT, frame->depth,
            frame->start, node->total.weight);
    print_escaped(out, node->function ? node->function->name : "all");
    fputs("'>", out);
    print_title(painter, node);
    fputs("<rect width='100%' height='100%' fill='", out);
    print_colour(painter, node);
    fputs("'/><text x='3' y='13'>", out);
    print_escaped(out, node->function ? node->function->short_name : "all");
    fputs("</text></svg>\n", out);
}

static void print_and_free(FILE *out, char *text)
{
    print_escaped(out, text);
    free(text);
}

static void print_heading(const struct painter *painter)
{
    FILE *out = painter->out;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='100%%' height='%u'>\n"
            "%s<rect width='100%%' height='100%%' fill='#fff'/>\n<text id='heading' x='8' y='20'>",
            GRAPH_TOP + (painter->deepest + 2) * FRAME_HEIGHT, svg_style);
    print_escaped(out, painter->report->facts->target);
    fputs("</text>\n<text id='source' x='8' y='38'>", out);
    const struct report *report = painter->report;
    print_and_free(out, source_describe(report, painter->tree.totals.window));
    fputs("</text>\n<text x='8' y='56'>", out);
    print_and_free(out, counts_describe(report, &painter->tree.totals));
    if (report->query->has_baseline && report->facts->before.length) {
        fputs("; against ", out);
        print_escaped(out, source_of(report, report->query->baseline).target);
        fputs(", ", out);
        print_and_free(out, source_describe(report, report->query->baseline));
    }
    fprintf(out, "</text>\n%s", svg_controls);
}

static int write_svg(const struct report *report, FILE *out, struct error *error)
{
    (void)error;
    struct painter painter = {.out = out, .report = report};
    struct query query = *report->query;
    query.max_tree_nodes = MAX_FRAMES;
    query_tree(report->profile, &query, false, &painter.tree);
    if (query.has_baseline)
        painter.comparison =
            comparison_of(&painter.tree.totals, profile_event(report->profile, query.event),
                          report->style->by, false);
    place_frames(&painter);
    print_heading(&painter);
    fprintf(out, "<g id='graph' data-least='%g'>\n", LEAST_PERCENT);
    vec_each (frame, &painter.frames)
        print_frame(&painter, frame);
    fprintf(out, "</g>\n%s</svg>\n", svg_script);
    vec_free(&painter.frames);
    tree_free(&painter.tree);
    return 0;
}

const struct format format_svg = {
    .name = "svg", .endings = {".svg"}, .write = write_svg, .write_diff = write_svg};
