/* The analysis of x86 instructions, over made-up code. */
#include <symtop/cursor.h>
#include <symtop/memory.h>
#include <symtop/x86.h>

#include <string.h>

#define BASE UINT64_C(0x1000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_code(void *context, uint64_t address, void *into, size_t size)
{
    const struct cursor *code = context;
    if (address - BASE >= code->left)
        return 0;
    size = MIN(size, code->left - (address - BASE));
    memcpy(into, code->at + (address - BASE), size);
    return size;
}

static void check_start(void *context, uint64_t start)
{
    uint64_t *least = context;
    if (start < *least)
        abort();
    *least = start + 1;
}

static void check_value(struct x86_value value)
{
    if (value.base != X86_UNKNOWN &&
        (value.base >= X86_REGISTER_COUNT || value.loads > X86_MAX_LOADS))
        abort();
}

static void check_frame(struct x86_frame frame)
{
    if (!frame.evidence)
        return;
    check_value(frame.sp);
    check_value(frame.pc);
    for (size_t i = 0; i < X86_KEPT_COUNT; i++)
        check_value(frame.kept[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct x86_reader *reader;
    static uint32_t id;
    if (!reader)
        reader = x86_reader_new();
    struct cursor code = cursor_over(data, size);
    uint8_t choices = cursor_u8(&code);
    uint64_t address = BASE + cursor_u8(&code), end = BASE + code.left, least = BASE;
    bool follows_call = choices & 2;
    x86_reader_select(reader, &(struct x86_source){++id, choices & 1, read_code, &code});
    check_frame(x86_frame_by_return(reader, address, follows_call));
    check_frame(x86_frame_by_start(reader, BASE, end, address, follows_call));
    x86_may_lead_to(reader, BASE, address, follows_call);
    x86_calls(reader, BASE, address);
    x86_tail_call(reader, BASE, address);
    x86_is_entry_code(reader, BASE, address, follows_call);
    x86_clone_side_at(reader, address, follows_call);
    x86_starts_coroutine(reader, BASE, address);
    x86_find_functions(reader, BASE, end, choices & 4, check_start, &least);
    if (least > end + 1)
        abort();
    return 0;
}
