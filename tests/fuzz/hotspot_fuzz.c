/* The input is a series of changes to a made-up VM and its thread, with samples between them. */
#include "../support/made_up_hotspot.h"

#include <symtop/clock.h>
#include <symtop/cursor.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct made_up_vm vm;

/* A word that is likely to mean something. */
static uint64_t next_word(struct cursor *in)
{
    uint64_t kind = cursor_u8(in) % 8, value = cursor_u16(in);
    const uint64_t words[] = {value,
                              value % 64,
                              -value,
                              value << 48,
                              vm.heap + value % 0x3000,
                              vm.code + value % 6 * 0x800 + value / 6 % 64,
                              vm.stack[value % COUNT_OF(vm.stack)],
                              MADE_UP_STACK + value % COUNT_OF(vm.stack) * 8};
    return words[kind];
}

static void change(struct cursor *in, unsigned kind)
{
    uint64_t place = cursor_u16(in), word = next_word(in);
    if (kind == 0)
        vm.bytes[place % vm.used] = (uint8_t)word;
    else if (kind == 1)
        memcpy(vm.bytes + place % vm.used / 8 * 8, &word, sizeof word);
    else if (kind == 2)
        cursor_copy(in, vm.bytes + vm.heap + place % 0x3000, word % 16);
    else if (kind == 3)
        made_up_vm_set(&vm, place & 1 ? vm.nmethod : vm.main, place / 2 % FIELD_symbol_body, word);
    else if (kind == 4)
        vm.stack[place % COUNT_OF(vm.stack)] = word;
    else
        memcpy((char *)&vm.registers + place * 8 % sizeof vm.registers, &word, sizeof word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct hotspot_layout layout;
    struct cursor in = cursor_over(data, size);
    made_up_vm_build(&vm, 11 + cursor_u8(&in) % 15);
    struct hotspot_process *process = NULL;
    uint64_t time = NS_PER_S;
    for (bool is_last = false; !is_last;) {
        is_last = !in.left || in.overrun;
        uint8_t choice = cursor_u8(&in);
        if (!is_last && choice % 8 < 7) {
            change(&in, choice % 8);
            continue;
        }
        if (!process && made_up_vm_open(&vm, &layout) != 0)
            return 0;
        process = process ? process : hotspot_process_new(&layout);
        char text[256];
        time += choice * NS_PER_MS;
        if (made_up_vm_unwind(&vm, process, time, time + 25 * NS_PER_MS, text, sizeof text) >=
            STACK_CUT_COUNT)
            abort();
    }
    hotspot_process_free(process);
    return 0;
}
