/* Causes and remedies for cut stacks and missing lines. Those for missing names sit with each kind
 * of object. */
#include "elf/elf_object.h"

struct advice stack_cut_advice(enum stack_cut cut)
{
    static const struct advice advice[STACK_CUT_COUNT] = {
        [STACK_WHOLE] = {"", ""},
        [CUT_COPY_FULL] = {"the stack is deeper than the bytes copied with each sample",
                           "copy more, with --call-graph dwarf,65528, or build with frame pointers "
                           "and use --call-graph fp"},
        [CUT_COPY_SHORT] =
            {"the kernel's copy of the stack ended at a page that was not in memory",
             "nothing can be done: it is usual at a page fault, in exec or exit, and "
             "below a large untouched array"},
        [CUT_NO_RULE] = {"the code has neither unwinding tables nor a frame pointer",
                         "build with -fasynchronous-unwind-tables; give assembly .cfi directives"},
        [CUT_NO_MAPPING] = {"an address lies in no mapping that symtop knows of",
                            "if records were lost, raise -m; a few are usual during exec"},
        [CUT_TOO_DEEP] = {"the stack has more frames than are kept",
                          "with --call-graph fp, raise the sysctl kernel.perf_event_max_stack; "
                          "symtop keeps 4,096"},
        [CUT_FRAME_POINTER] = {"the chain of frame pointers broke off",
                               "use --call-graph dwarf, or build with -fno-omit-frame-pointer"},
        [CUT_NO_REGISTER] = {"a waiting thread's frame needs a register that procfs does not give",
                             "as root, the stack is whole from the thread's next wait on"},
        [CUT_NOT_CAPTURED] = {"time was measured for which no stack was captured",
                              "run as root, or raise -F"},
        [CUT_IMPORTED] = {"the input marks the stack as cut", "record again with symtop"},
        [CUT_OTHER_STACK] = {"the callers are on another stack, as under sigaltstack or in Go's "
                             "runtime, and the kernel copies only one",
                             "--call-graph fp can follow frame pointers from one to the other"},
    };
    return advice[cut < STACK_CUT_COUNT ? cut : CUT_IMPORTED];
}

struct advice object_cut_advice(struct object *object, enum stack_cut cut)
{
    if (object && object->jit && (cut == CUT_NO_RULE || cut == CUT_FRAME_POINTER))
        return jit_frame_advice(object);
    if (object && object->elf && cut == CUT_NO_RULE && elf_object_file_advice(object).cause)
        return elf_object_file_advice(object);
    return stack_cut_advice(cut);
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
    return (struct advice){"there is no file for this code", "none"};
}
