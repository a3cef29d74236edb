/* Causes and remedies for cut stacks and missing lines. Those for missing names sit with each kind
 * of object. */
#include "../elf/elf_object.h"
#include "../jit/jit.h"

#include <symtop/run.h>

#define MAX_COPY_SIZE 65528

static const struct advice by_cut[STACK_CUT_COUNT] = {
    [STACK_WHOLE] = {"", ""},
    [CUT_COPY_FULL] = {"the stack is deeper than the bytes copied with each sample",
                       "copy more, with --call-graph dwarf,65528, or build with "
                       "-fno-omit-frame-pointer"},
    [CUT_COPY_SHORT] = {"the kernel's copy of the stack ended at a page that was not in memory",
                        "a few are usual at page faults, exec and exit; for a large untouched "
                        "local array, build with -fstack-clash-protection"},
    [CUT_NO_RULE] =
        {"the code has no usable unwinding tables, and its instructions prove no caller",
         "build with -fasynchronous-unwind-tables; give assembly .cfi directives"},
    [CUT_NO_MAPPING] = {"an address lies in no mapping that symtop knows of",
                        "if records were lost, raise -m; a few are usual during exec"},
    [CUT_TOO_DEEP] = {"the stack has more frames than are kept",
                      "symtop keeps 4,096; for those beyond the copy of the stack, raise the "
                      "sysctl kernel.perf_event_max_stack"},
    [CUT_LARGE_FRAME] =
        {"one frame is larger than any copy of the stack, as at the base of Ruby's threads, and "
         "hides its callers",
         "build that function, and all that it calls, with -fno-omit-frame-pointer"},
    [CUT_FRAME_POINTER] = {"the chain of frame pointers broke off", "use --call-graph dwarf"},
    [CUT_NO_REGISTER] = {"a blocked thread's frame needs a register that is not on its stack",
                         "as root, start symtop before the wait begins"},
    [CUT_NOT_CAPTURED] = {"time was measured for which no stack was captured",
                          "run as root, or raise -F"},
    [CUT_IMPORTED] = {"the input marks the stack as cut", "record again with symtop"},
    [CUT_OTHER_STACK] = {"the callers are on another stack, as under sigaltstack, cgo or "
                         "-fsplit-stack, and only frame pointers lead there",
                         "build all the code on both stacks, libraries too, with "
                         "-fno-omit-frame-pointer (for cgo, in CGO_CFLAGS)"},
    [CUT_NO_FILE] = {"the code's file was gone, or could not be read in time",
                     "keep programs in place for a moment after they start, and readable by this "
                     "user; for a recording, put a copy where --symfs DIR finds it"},
    [CUT_JIT_FRAME] = {"code compiled at run time keeps no frame pointer",
                       "have the runtime keep it, or turn its compiler off"},
    [CUT_SKIPPED_CALLER] = {"a function without a frame pointer hides its caller",
                            "use --call-graph dwarf"},
    [CUT_COPY_LATE] =
        {"more is copied of a thread's stack only after its first deep ones",
         "few remain in threads that run for longer; or build with -fno-omit-frame-pointer"},
    [CUT_COPY_LIMIT] = {"the stack is deeper than the 256 KB that symtop copies at most",
                        "build with -fno-omit-frame-pointer"},
    [CUT_COPY_BUDGET] = {"copying these deep stacks would have cost over 250 MB a second on a CPU, "
                         "or half its buffer",
                         "sample less often, or raise -m"},
    [CUT_VM_FRAME] = {"the runtime was rebuilding the frame, or has since replaced its code",
                      "none; a few are usual while it compiles and deoptimises"},
    [CUT_VIRTUAL_THREAD] =
        {"a virtual thread keeps the frames from before its last wait in the heap",
         "none; for the whole stack, run the task on a platform thread"},
    [CUT_SKID] = {"the thread had left the sampled function when its registers were taken",
                  "use the event without :p"},
};

/* The remedy where the usual one is what the run already does; else NULL. */
static const char *further_remedy(enum stack_cut cut, const struct run_facts *facts)
{
    bool copies = facts->stack_bytes;
    switch (cut) {
    case CUT_COPY_FULL:
        return facts->stack_bytes >= MAX_COPY_SIZE
                   ? "as root, with no --call-graph size and no --no-bpf, up to 256 KB is copied; "
                     "or build with -fno-omit-frame-pointer"
                   : NULL;
    case CUT_FRAME_POINTER:
    case CUT_SKIPPED_CALLER:
        return copies ? "build with -fno-omit-frame-pointer" : NULL;
    case CUT_TOO_DEEP:
        if (facts->stack_bytes >= MAX_COPY_SIZE)
            return NULL;
        return copies ? "below symtop's 4,096, copy more, with --call-graph dwarf,65528, or raise "
                        "the sysctl kernel.perf_event_max_stack"
                      : "use --call-graph dwarf, or raise the sysctl kernel.perf_event_max_stack";
    default:
        return NULL;
    }
}

struct advice cut_advice(enum stack_cut cut, struct object *object, const struct run_facts *facts)
{
    bool is_for_want_of_rule = cut == CUT_NO_RULE || cut == CUT_NO_FILE || cut == CUT_JIT_FRAME ||
                               cut == CUT_FRAME_POINTER;
    if (object && object->jit && is_for_want_of_rule)
        return jit_frame_advice(object);
    if (object && object->elf && is_for_want_of_rule && elf_object_file_advice(object).cause)
        return elf_object_file_advice(object);
    struct advice advice = by_cut[cut < STACK_CUT_COUNT ? cut : CUT_IMPORTED];
    const char *remedy = facts ? further_remedy(cut, facts) : NULL;
    return (struct advice){advice.cause, remedy ? remedy : advice.remedy};
}

struct advice object_line_advice(struct object *object)
{
    if (object->elf && elf_object_file_advice(object).cause)
        return elf_object_file_advice(object);
    if (object->elf)
        return (struct advice){"the file has no readable DWARF for this code",
                               "build with -g, install its debug package, set DEBUGINFOD_URLS, "
                               "or give --symfs DIR"};
    if (object->kind == OBJECT_KERNEL)
        return (struct advice){"the kernel is known by its symbols alone", "none"};
    if (object->kind == OBJECT_JIT)
        return (struct advice){"a JIT map gives names, but neither lines nor code", "none"};
    if (object->kind == OBJECT_SCRIPT)
        return (struct advice){"the runtime gave no line for this frame", "none"};
    return (struct advice){"there is no file for this code", "none"};
}
