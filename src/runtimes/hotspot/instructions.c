#include "instructions.h"

#include <symtop/memory.h>

#include <string.h>

#define BYTES(text) text, sizeof(text) - 1
#define BEGINS(at, text) (memcmp(at, BYTES(text)) == 0)

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define SET_RBP "\x48\x8b\xec"
#define SUB_RSP_8 "\x48\x83\xec"
#define SUB_RSP_32 "\x48\x81\xec"
#define RET "\xc3"
#define LONGEST 10

struct instruction_form {
    const char *start;
    size_t start_size, size;
};

/* The size of the instruction, if it has one of the forms; otherwise 0. */
static size_t match(const uint8_t *at, const struct instruction_form *forms, size_t count)
{
    for (; count--; forms++)
        if (memcmp(at, forms->start, forms->start_size) == 0)
            return forms->size;
    return 0;
}

static int32_t int32_at(const uint8_t *at)
{
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

bool follows_call(const uint8_t *at, uint64_t pc, uint64_t *target)
{
    *target = 0;
    /* movabs $target, %r10; call *%r10 */
    if (BEGINS(at - 13, "\x49\xba") && BEGINS(at - 3, "\x41\xff\xd2"))
        memcpy(target, at - 11, sizeof *target);
    else if (at[-5] == 0xe8)
        *target = pc + (uint64_t)(int64_t)int32_at(at - 4);
    return *target || (at[-2] == 0xff && (at[-1] & 0xf8) == 0xd0);
}

bool is_return_barrier(const uint8_t *at)
{
    return BEGINS(at, "\x49\x8b\xa7"); /* mov entry(%r15), %rsp */
}

static struct frame_shape partial(uint32_t pushed, bool has_saved_fp)
{
    return (struct frame_shape){
        .stage = STAGE_PARTIAL, .pushed = pushed, .has_saved_fp = has_saved_fp};
}

/* Adds up what the rest of the prologue will push. */
struct frame_shape shape_in_prologue(const uint8_t *at, size_t since_entry, uint32_t frame_size)
{
    static const struct instruction_form forms[] = {
        {BYTES("\x89\x84\x24"), 7}, /* touch the stack ahead */
        {BYTES(PUSH_RBP), 1},           {BYTES(SET_RBP), 3},
        {BYTES(SUB_RSP_8), 4},          {BYTES(SUB_RSP_32), 7},
        {BYTES("\x48\x89\x6c\x24"), 5}, /* mov %rbp, n(%rsp) */
        {BYTES("\x48\x89\xac\x24"), 8},
    };
    uint64_t to_come = 0;
    bool has_saved_fp = true;
    for (size_t offset = 0, size;
         offset + LONGEST < CODE_MARGIN && (size = match(at + offset, forms, COUNT_OF(forms)));
         offset += size) {
        const uint8_t *next = at + offset;
        to_come += BEGINS(next, PUSH_RBP)     ? 8
                   : BEGINS(next, SUB_RSP_8)  ? next[3]
                   : BEGINS(next, SUB_RSP_32) ? (uint32_t)int32_at(next + 3)
                                              : 0;
        has_saved_fp &= !BEGINS(next, PUSH_RBP) && !BEGINS(next, "\x48\x89");
    }
    size_t behind = MIN(since_entry, CODE_MARGIN);
    /* Checks come both before the frame is built and after. */
    if (!to_come && !memmem(at - behind, behind, BYTES(SUB_RSP_8)) &&
        !memmem(at - behind, behind, BYTES(SUB_RSP_32)))
        return since_entry > behind ? (struct frame_shape){.stage = STAGE_WHOLE}
                                    : partial(0, false);
    return to_come + 8 <= frame_size ? partial(frame_size - 8 - (uint32_t)to_come, has_saved_fp)
                                     : partial(0, false);
}

struct frame_shape shape_in_body(const uint8_t *at)
{
    /* The polls for a safepoint or an exception, which come after the frame is gone. */
    static const struct instruction_form forms[] = {
        {BYTES("\x49\x3b\xa7"), 7},     {BYTES("\x49\x3b\x67"), 4},     /* cmp n(%r15), %rsp */
        {BYTES("\x4d\x8b\x97"), 7},     {BYTES("\x4d\x8b\x57"), 4},     /* mov n(%r15), %r10 */
        {BYTES("\x41\x85\x02"), 3},     {BYTES("\x85\x05"), 6},         /* test %eax, (page) */
        {BYTES("\x49\x81\x7f\x08"), 8}, {BYTES("\x49\x83\x7f\x08"), 5}, /* cmpq $0, 8(%r15) */
        {BYTES("\x0f\x87"), 6},         {BYTES("\x0f\x85"), 6},         /* ja, jne */
    };
    if (BEGINS(at, POP_RBP))
        return partial(8, true);
    size_t offset = 0;
    for (size_t size;
         offset + LONGEST < CODE_MARGIN && (size = match(at + offset, forms, COUNT_OF(forms)));)
        offset += size;
    /* add $n, %rsp; pop %rbp; and a jump, to pass on an exception */
    bool has_popped = BEGINS(at - 5, "\x48\x83\xc4") && BEGINS(at - 1, POP_RBP "\xe9");
    return BEGINS(at + offset, RET) || has_popped ? partial(0, false)
                                                  : (struct frame_shape){.stage = STAGE_WHOLE};
}

struct frame_shape shape_in_stub(const uint8_t *at)
{
    if (BEGINS(at, PUSH_RBP SET_RBP) || BEGINS(at, RET))
        return partial(0, false);
    return BEGINS(at - 1, PUSH_RBP SET_RBP) ? partial(8, true)
                                            : (struct frame_shape){.stage = STAGE_WHOLE};
}

/* push %rax, the return address; push %rbp; mov %rsp, %rbp; push %r13, the caller's stack pointer
 */
#define FRAME_START "\x50" PUSH_RBP SET_RBP "\x41\x55"

size_t find_frame_start(const uint8_t *code, size_t size)
{
    const uint8_t *found = memmem(code, size, BYTES(FRAME_START));
    return found ? (size_t)(found - code) : size;
}

struct frame_shape shape_in_method_entry(const uint8_t *at, int64_t since_frame_start)
{
    if (since_frame_start <= 1)
        return (struct frame_shape){.stage = STAGE_ENTERING};
    if (since_frame_start == 2)
        return (struct frame_shape){.stage = STAGE_ENTERING, .pushed = 8};
    if (since_frame_start == 5)
        return (struct frame_shape){.stage = STAGE_LINKED};
    struct frame_shape shape = shape_in_interpreter(at);
    return shape.stage == STAGE_WHOLE ? (struct frame_shape){.stage = STAGE_FILLING} : shape;
}

struct frame_shape shape_in_interpreter(const uint8_t *at)
{
    /* leave; pop the return address; set the stack pointer; and in the end a jump */
    static const struct {
        const char *start, *jump;
        enum vm_register sp_in, pc_in;
    } exits[] = {{"\xc9\x41\x5d\x48\x8b\xe3", "\x41\xff\xe5", VM_RBX, VM_R13},
                 {"\xc9\x5f\x49\x8b\xe3", "\xff\xe7", VM_R11, VM_RDI}};
    for (size_t i = 0; i < COUNT_OF(exits); i++) {
        for (size_t back = 1; back < CODE_MARGIN; back++) {
            if (memcmp(at - back, exits[i].start, strlen(exits[i].start)) != 0)
                continue;
            if (memmem(at - back, back, exits[i].jump, strlen(exits[i].jump)))
                break;
            return (struct frame_shape){back == 1 ? STAGE_LEFT : STAGE_RETURNING,
                                        .sp_in = exits[i].sp_in, .pc_in = exits[i].pc_in};
        }
    }
    return (struct frame_shape){.stage = STAGE_WHOLE};
}
