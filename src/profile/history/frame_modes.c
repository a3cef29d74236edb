#include "frame_modes.h"

#include "dispatch_names.h"
#include "wait_rules.h"

/* The calls that dispatch takes below a script frame. Ruby's include its evaluation loop. */
static const size_t stub_depths[SCRIPT_RUNTIME_COUNT] = {
    [SCRIPT_PYTHON] = 2, [SCRIPT_PHP] = 2, [SCRIPT_RUBY] = 4, [SCRIPT_JS] = 2};

enum frame_trait {
    FILE_CHECKED = 1 << 0,
    IN_INTERPRETER_FILE = 1 << 1,
    NAME_CHECKED = 1 << 2,
    IS_UNNAMED = 1 << 3,
    IS_DISPATCH = 1 << 4,
    WAIT_RULE_CHECKED = 1 << 5,
    NAME_TRAITS = NAME_CHECKED | IS_UNNAMED | IS_DISPATCH | WAIT_RULE_CHECKED,
};

void frame_modes_clear(struct frame_modes *modes)
{
    for (size_t mode = 0; mode < COUNT_OF(modes->shown); mode++)
        vec_free(&modes->shown[mode]);
    vec_free(&modes->is_idle);
    vec_free(&modes->traits);
    vec_free(&modes->wait_rules);
    vec_free(&modes->interpreters);
    stack_parts_free(&modes->parts);
    modes->added_nodes = 0;
}

uint64_t frame_modes_memory(const struct frame_modes *modes)
{
    uint64_t bytes = modes->is_idle.count + modes->traits.count + modes->wait_rules.count;
    for (size_t mode = 0; mode < COUNT_OF(modes->shown); mode++)
        bytes += modes->shown[mode].count * sizeof(uint32_t);
    return bytes;
}

static const struct function *function_at(struct symbolizer *symbolizer, uint32_t location)
{
    return symbolizer_function(symbolizer, symbolizer_name(symbolizer, location).function);
}

void frame_modes_refresh(struct frame_modes *modes, struct symbolizer *symbolizer,
                         enum frame_mode mode)
{
    const struct stack_trie *trie = symbolizer->trie;
    /* Names mostly change in objects that do not matter here. */
    for (uint32_t id = 0; modes->epoch != symbolizer->epoch && id < modes->traits.count; id++) {
        uint8_t *traits = &modes->traits.items[id];
        bool was_named = !(*traits & IS_UNNAMED);
        if ((*traits & NAME_CHECKED) && was_named != (bool)symbolizer_name(symbolizer, id).named) {
            for (size_t each = 0; each < COUNT_OF(modes->shown); each++)
                if (each == FRAMES_MIXED || (*traits & WAIT_RULE_CHECKED))
                    modes->shown[each].count = 0;
            *traits &= (uint8_t)~NAME_TRAITS;
        }
    }
    modes->epoch = symbolizer->epoch;
    while (modes->traits.count < trie->locations.count) {
        vec_push(&modes->traits, 0);
        vec_push(&modes->wait_rules, 0);
    }
    while (modes->is_idle.count < trie->nodes.count)
        vec_push(&modes->is_idle, false);
    while (modes->shown[mode].count < trie->nodes.count)
        vec_push(&modes->shown[mode], 0);
}

static unsigned name_traits(struct frame_modes *modes, struct symbolizer *symbolizer,
                            uint32_t location)
{
    uint8_t *traits = &modes->traits.items[location];
    if (!(*traits & NAME_CHECKED)) {
        const struct function *function = function_at(symbolizer, location);
        *traits |= NAME_CHECKED;
        if (!function->named)
            *traits |= IS_UNNAMED;
        else if ((function->kind == FUNCTION_USER ||
                  (function->script && *function->name == '[')) &&
                 is_dispatch_function(function->name))
            *traits |= IS_DISPATCH;
    }
    return *traits;
}

static bool is_script(struct frame frame)
{
    return object_kind(frame.object) == OBJECT_SCRIPT;
}

/* HotSpot's generated stubs are among its script frames. */
static bool is_java_stub(struct frame frame)
{
    struct script_function script;
    return object_script_function(frame.object, &script) && script.runtime == SCRIPT_JAVA &&
           *script.name == '[';
}

static bool is_listed(const struct frame_modes *modes, const struct object *object)
{
    vec_each (interpreter, &modes->interpreters)
        if (*interpreter == object)
            return true;
    return false;
}

/* Whatever its file is called, the code that runs a script's frame is its interpreter. A gap, whose
 * name is in brackets, may lie anywhere. */
static void find_interpreters(struct frame_modes *modes)
{
    bool runs_script = false;
    modes->interpreters.count = 0;
    vec_each (frame, &modes->parts.frames) {
        struct script_function script;
        if (object_script_function(frame->object, &script)) {
            runs_script = *script.name != '[' && script.runtime != SCRIPT_JAVA;
        } else if (object_kind(frame->object) != OBJECT_JIT) {
            if (runs_script && object_kind(frame->object) == OBJECT_ELF &&
                !is_listed(modes, frame->object))
                vec_push(&modes->interpreters, frame->object);
            runs_script = false;
        }
    }
}

static bool is_of_runtime(struct frame_modes *modes, struct object *object, uint32_t location)
{
    uint8_t *traits = &modes->traits.items[location];
    if (!(*traits & FILE_CHECKED))
        *traits |=
            FILE_CHECKED | (is_interpreter_file(object_name(object)) ? IN_INTERPRETER_FILE : 0);
    return (*traits & IN_INTERPRETER_FILE) || object_kind(object) == OBJECT_JIT ||
           is_listed(modes, object);
}

/* In a stripped interpreter, unnamed code is taken for dispatch where it leads to a script frame,
 * and for a few calls below the innermost. Any deeper, or under a visible function such as an
 * allocator that collects, it is work. */
static void hide_dispatch(struct frame_modes *modes, struct symbolizer *symbolizer,
                          size_t innermost_script)
{
    struct stack_parts *parts = &modes->parts;
    struct script_function script;
    object_script_function(parts->frames.items[innermost_script].object, &script);
    size_t most = stub_depths[script.runtime];
    size_t stubs = 0; /* in a row; past the limit once work has begun */
    find_interpreters(modes);
    for (size_t i = parts->frames.count; i--;) {
        struct frame *frame = &parts->frames.items[i];
        uint32_t location = parts->locations.items[i];
        unsigned traits = is_java_stub(*frame) || (!is_script(*frame) &&
                                                   is_of_runtime(modes, frame->object, location))
                              ? name_traits(modes, symbolizer, location)
                              : 0;
        if (i < innermost_script)
            stubs = traits & IS_DISPATCH ? 0 : traits & IS_UNNAMED ? stubs + 1 : most + 1;
        /* A JVM's unnamed code is never mere dispatch, and may be a method that was not read. */
        if (script.runtime == SCRIPT_JAVA)
            traits &= ~(unsigned)IS_UNNAMED;
        if ((traits & IS_DISPATCH) || ((traits & IS_UNNAMED) && stubs <= most))
            frame->object = NULL;
    }
}

static struct wait_verdict judge_wait(struct frame_modes *modes, struct symbolizer *symbolizer)
{
    const struct stack_parts *parts = &modes->parts;
    struct wait_verdict verdict = {.reason = parts->marks.reason};
    for (size_t i = 0; i < parts->frames.count && !verdict.is_final; i++) {
        uint32_t location = parts->locations.items[i];
        unsigned traits = name_traits(modes, symbolizer, location);
        const struct function *function = function_at(symbolizer, location);
        if (!(traits & WAIT_RULE_CHECKED))
            modes->wait_rules.items[location] = wait_rule_of(function);
        modes->traits.items[location] |= WAIT_RULE_CHECKED;
        wait_verdict_add(&verdict, function, modes->wait_rules.items[location]);
    }
    return verdict;
}

/* Returns whether the stack has script frames. */
static bool drop_hidden_frames(struct frame_modes *modes, struct symbolizer *symbolizer,
                               enum frame_mode mode)
{
    struct stack_parts *parts = &modes->parts;
    size_t innermost_script = 0, depth = 0;
    while (innermost_script < parts->frames.count &&
           !is_script(parts->frames.items[innermost_script]))
        innermost_script++;
    if (innermost_script == parts->frames.count)
        return false;
    if (mode == FRAMES_MIXED)
        hide_dispatch(modes, symbolizer, innermost_script);
    vec_each (frame, &parts->frames)
        if (mode == FRAMES_MIXED ? frame->object != NULL
                                 : is_script(*frame) == (mode == FRAMES_SCRIPT))
            parts->frames.items[depth++] = *frame;
    parts->frames.count = depth;
    /* The mark speaks of the native stack. A script's own gaps are frames. */
    if (mode == FRAMES_SCRIPT && parts->marks.root == MARK_TRUNCATED)
        parts->marks.root = MARK_ROOT;
    if (!depth && parts->marks.root == MARK_ROOT)
        parts->marks.root = MARK_UNKNOWN;
    return true;
}

static uint32_t map_stack(struct frame_modes *modes, struct stack_trie *trie,
                          struct symbolizer *symbolizer, enum frame_mode mode, uint32_t stack)
{
    struct stack_parts *parts = &modes->parts;
    bool changed = false;
    stack_trie_get(trie, stack, parts);
    if (parts->marks.state == STATE_BLOCKED) {
        struct wait_verdict verdict = judge_wait(modes, symbolizer);
        modes->is_idle.items[stack] = wait_verdict_is_idle(&verdict);
        /* An input without reasons is shown as it came. */
        changed = parts->marks.reason && parts->marks.reason != verdict.reason;
        if (changed)
            parts->marks.reason = verdict.reason;
    }
    if (mode != FRAMES_ALL)
        changed |= drop_hidden_frames(modes, symbolizer, mode);
    return changed ? stack_trie_add(trie, parts->marks, parts->frames.items, parts->frames.count)
                   : stack;
}

void frame_modes_map(struct frame_modes *modes, struct stack_trie *trie,
                     struct symbolizer *symbolizer, enum frame_mode mode, uint32_t stack)
{
    if (modes->shown[mode].items[stack])
        return;
    size_t nodes = trie->nodes.count;
    modes->shown[mode].items[stack] = map_stack(modes, trie, symbolizer, mode, stack);
    modes->added_nodes += trie->nodes.count - nodes;
}
