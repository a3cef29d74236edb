/* The flame graph, with its root at the top. Frames are ordered and coloured by name, so that the
 * picture stays calm while the shares move. */
#include "../terminal/figures.h"
#include "../widgets/grid.h"
#include "views.h"

#include <symtop/map.h>

#include <math.h>
#include <string.h>

#define NO_BOX SIZE_MAX
#define STRONG_POINTS 5
#define TRUNK_PERCENT 90

struct box {
    uint32_t node;
    uint64_t identity;
    size_t parent, widest_child;
    uint64_t offset; /* the weight to its left */
    int depth, x, end;
};

struct flame {
    struct view view;
    const struct tree *tree; /* NULL until the first answer */
    VEC(struct box) boxes;   /* by depth, then from the left */
    int width;               /* that the boxes were laid out for */
    size_t cursor;
    VEC(uint64_t) trail; /* the identities of the chosen frame and those above it */
    int top;             /* the first depth on screen */
    struct area area;
};

static const struct tree_node *node_of(const struct flame *flame, const struct box *box)
{
    return &flame->tree->nodes.items[box->node];
}

static int column_of(const struct flame *flame, uint64_t weight)
{
    return (int)lround((double)weight / (double)flame->tree->nodes.items[0].total.weight *
                       flame->width);
}

static void add_children(struct flame *flame, size_t parent_index)
{
    const struct tree_node *nodes = flame->tree->nodes.items;
    struct box parent = flame->boxes.items[parent_index];
    VEC(struct sort_key) children = {0};
    for (uint32_t child = nodes[parent.node].first_child; child; child = nodes[child].next_sibling)
        vec_push(&children, (struct sort_key){.text = nodes[child].function->name,
                                              .tie = nodes[child].function->id,
                                              .item = child});
    sort_keys_sort(children.items, children.count);
    uint64_t offset = parent.offset, most = 0;
    vec_each (child, &children) {
        uint64_t weight = nodes[child->item].total.weight;
        struct box box = {(uint32_t)child->item,
                          child_identity(parent.identity, child->tie),
                          parent_index,
                          NO_BOX,
                          offset,
                          parent.depth + 1,
                          column_of(flame, offset),
                          column_of(flame, offset + weight)};
        offset += weight;
        if (box.x == box.end || !column_of(flame, weight))
            continue;
        if (weight > most) {
            most = weight;
            flame->boxes.items[parent_index].widest_child = flame->boxes.count;
        }
        vec_push(&flame->boxes, box);
    }
    vec_free(&children);
}

/* Where the graph starts to branch, which on real programs is a dozen frames down. */
static size_t trunk_end(const struct flame *flame)
{
    const struct box *boxes = flame->boxes.items;
    size_t at = 0;
    for (size_t next; (next = boxes[at].widest_child) != NO_BOX; at = next)
        if (amount_percent(node_of(flame, &boxes[next])->total, node_of(flame, boxes)->total) <
            TRUNK_PERCENT)
            break;
    return at;
}

/* The cursor goes to the chosen frame or, while that is too narrow, to its nearest caller. */
static void lay_out(struct flame *flame, int width)
{
    flame->width = width;
    flame->boxes.count = flame->cursor = 0;
    if (!flame->tree || !flame->tree->nodes.count || !flame->tree->nodes.items[0].total.weight)
        return;
    vec_push(&flame->boxes, (struct box){.parent = NO_BOX, .widest_child = NO_BOX, .end = width});
    for (size_t i = 0; i < flame->boxes.count; i++) {
        const struct box *box = &flame->boxes.items[i];
        if ((size_t)box->depth < flame->trail.count &&
            flame->trail.items[box->depth] == box->identity)
            flame->cursor = i;
        add_children(flame, i);
    }
    if (!flame->trail.count)
        flame->cursor = trunk_end(flame);
}

static void take(struct view *view)
{
    struct flame *flame = (struct flame *)view;
    flame->tree = &view->answered->answer.tree;
    view->totals = flame->tree->totals;
    lay_out(flame, view->ui->body.width);
}

/* 0 where it is not notable. */
static double change_of(const struct view *view, const struct tree_node *node)
{
    struct change change = view_change(view, node->total.weight, node->baseline_weight);
    return view_change_is_notable(view, change) ? change.points : 0;
}

static enum role role_of(const struct view *view, const struct tree_node *node)
{
    const struct function *function = node->function;
    if (view->answered->query.has_baseline) {
        double points = change_of(view, node);
        if (points == 0)
            return ROLE_FLAME_NEUTRAL;
        if (points > 0)
            return points >= STRONG_POINTS ? ROLE_FLAME_RISE_STRONG : ROLE_FLAME_RISE;
        return points <= -STRONG_POINTS ? ROLE_FLAME_FALL_STRONG : ROLE_FLAME_FALL;
    }
    if (!function || function->kind == FUNCTION_MARK)
        return ROLE_FLAME_NEUTRAL;
    if (function->kind == FUNCTION_KERNEL || function->kind == FUNCTION_JIT)
        return function->kind == FUNCTION_JIT ? ROLE_FLAME_JIT : ROLE_FLAME_KERNEL;
    uint64_t hash = hash_bytes(function->name, strlen(function->name));
    return (enum role)(ROLE_FLAME_1 + hash % (ROLE_FLAME_5 - ROLE_FLAME_1 + 1));
}

static void draw_box(const struct flame *flame, const struct box *box)
{
    const struct view *view = &flame->view;
    const struct tree_node *node = node_of(flame, box);
    bool selected = box == &flame->boxes.items[flame->cursor],
         compares = view->answered->query.has_baseline;
    enum role role = selected ? ROLE_FLAME_SELECTED : role_of(view, node);
    struct pen pen = pen_at(flame->area, box->depth - flame->top);
    pen_take(&pen, box->x);
    pen = pen_take(&pen, box->end - box->x);
    struct pen waiting = pen;
    pen_paint(&pen, role, " ");

    double points = compares ? change_of(view, node) : 0;
    char share[48];
    if (points != 0)
        snprintf(share, sizeof share, " %s%.1f", points > 0 ? "▲" : "▼", fabs(points));
    else
        snprintf(share, sizeof share, " %s%%",
                 figure_percent(view_percent(view, node->total.weight)).text);
    pen_text(&pen, role, selected ? "▸" : "▏");
    if (!node->function)
        pen_text(&pen, role, "all");
    else if (pen_room(&pen) > 1)
        draw_function(&pen, role, node->function);
    if (pen_room(&pen) >= canvas_width(share))
        pen_text(&pen, role, share);

    /* The part that was spent waiting lies to the right. */
    if (!selected && !compares && node->waiting_weight) {
        double running = 1 - (double)node->waiting_weight / (double)node->total.weight;
        pen_take(&waiting, (int)lround(running * pen_room(&waiting)));
        pen_recolour(&waiting, ROLE_FLAME_WAITING);
    }
}

static void draw(struct view *view, struct area area)
{
    struct flame *flame = (struct flame *)view;
    flame->area = area;
    if (area.width != flame->width)
        lay_out(flame, area.width);
    if (!flame->boxes.count) {
        view_explain_emptiness(view, area);
        return;
    }
    /* Keeps some callees of the cursor in sight. */
    int depth = flame->boxes.items[flame->cursor].depth;
    int rows = flame->boxes.items[flame->boxes.count - 1].depth + 1;
    flame->top =
        MAX(flame->trail.count ? flame->top : depth, depth + 1 + area.height / 3 - area.height);
    flame->top = MAX(MIN(MIN(flame->top, depth - 1), rows - area.height), 0);
    vec_each (box, &flame->boxes)
        if (box->depth >= flame->top && box->depth < flame->top + area.height)
            draw_box(flame, box);
}

static void describe(struct view *view, struct pen *pen)
{
    const struct flame *flame = (const struct flame *)view;
    if (!flame->boxes.count)
        return;
    const struct tree_node *node = node_of(flame, &flame->boxes.items[flame->cursor]);
    int below =
        flame->boxes.items[flame->boxes.count - 1].depth + 1 - flame->top - flame->area.height;
    char text[96];
    if (below > 0 && pen_room(pen) >= 70) {
        snprintf(text, sizeof text, "  ↓ %d more", below);
        pen_right(pen, ROLE_KEY, text);
    }
    double total = view_percent(view, node->total.weight);
    pen_printf(pen, share_role(total), "%s%% ", figure_percent(total).text);
    if (view->answered->query.has_baseline)
        pen_printf(pen, ROLE_BASELINE, "(was %s%%) ",
                   figure_percent(view_baseline_percent(view, node->baseline_weight)).text);
    else if (ui_event(view->ui)->wall)
        pen_printf(pen, ROLE_FAINT, "(waiting %s%%) ",
                   figure_percent(view_percent(view, node->waiting_weight)).text);
    else if (node->function && !view->ui->bottom_up)
        pen_printf(pen, ROLE_FAINT, "(self %s%%) ",
                   figure_percent(view_percent(view, node->self.weight)).text);
    describe_frame(pen, view, node);
}

static void choose(struct flame *flame, size_t index)
{
    const struct box *boxes = flame->boxes.items;
    flame->cursor = index;
    flame->trail.count = (size_t)boxes[index].depth + 1;
    vec_reserve(&flame->trail, flame->trail.count);
    for (; index != NO_BOX; index = boxes[index].parent)
        flame->trail.items[boxes[index].depth] = boxes[index].identity;
}

static void act(struct view *view, enum action action)
{
    struct flame *flame = (struct flame *)view;
    const struct box *boxes = flame->boxes.items;
    size_t at = flame->cursor, count = flame->boxes.count;
    if (!count)
        return;
    if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        size_t beside = action == ACTION_LEFT ? at - 1 : at + 1;
        if (beside < count && boxes[beside].depth == boxes[at].depth)
            at = beside;
    }
    size_t depth = position_after(action, (size_t)boxes[at].depth, count, flame->area.height);
    while ((size_t)boxes[at].depth > depth)
        at = boxes[at].parent;
    while ((size_t)boxes[at].depth < depth && boxes[at].widest_child != NO_BOX)
        at = boxes[at].widest_child;
    choose(flame, at);
}

static bool click(struct view *view, int x, int y)
{
    struct flame *flame = (struct flame *)view;
    for (size_t i = 0; i < flame->boxes.count; i++) {
        const struct box *box = &flame->boxes.items[i];
        if (box->depth == flame->top + y - flame->area.y && x >= box->x && x < box->end) {
            bool again = i == flame->cursor;
            choose(flame, i);
            return again;
        }
    }
    return false;
}

static void subject(struct view *view, struct subject *subject)
{
    struct flame *flame = (struct flame *)view;
    if (!flame->boxes.count)
        return;
    choose(flame, flame->cursor);
    subject_set_frame(subject, view, flame->tree, flame->boxes.items[flame->cursor].node);
}

static void release(struct view *view)
{
    struct flame *flame = (struct flame *)view;
    vec_free(&flame->boxes);
    vec_free(&flame->trail);
}

const struct view_type flame_view = {
    .title = "Flame",
    .size = sizeof(struct flame),
    .ask = ask_for_tree,
    .take = take,
    .draw = draw,
    .describe = describe,
    .act = act,
    .click = click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_LAST, ACTION_REVERSE, ACTION_EARLIER,
              ACTION_BASELINE, ACTION_ANNOTATE, ACTION_SAVE, ACTION_FREEZE},
    .hint_texts = {[ACTION_LAST] = "hottest"},
};
