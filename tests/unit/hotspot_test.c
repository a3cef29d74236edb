/* HotSpot's reader, at the moments that a real VM gives too rarely to test. */
#include "../support/made_up_hotspot.h"
#include "../support/unit.h"

#include <symtop/clock.h>

#include <errno.h>

#define CALLERS "shop.Main.main:310;[call stub]:0;"
#define INLINED "shop.Item.price:30;shop.Cart.total:320;"

static struct made_up_vm vm;
static struct hotspot_layout layout;
static struct hotspot_process *process;
static enum stack_cut cut;

static void start(unsigned major)
{
#ifndef __x86_64__
    skip();
#endif
    if (process)
        hotspot_process_free(process);
    made_up_vm_build(&vm, major);
    assert_int_equal(made_up_vm_open(&vm, &layout), 0);
    process = hotspot_process_new(&layout);
}

/* It is read 20 ms later. */
static const char *sample_at(uint64_t ms)
{
    static char text[256];
    cut = made_up_vm_unwind(&vm, process, ms * NS_PER_MS, (ms + 20) * NS_PER_MS, text, sizeof text);
    return text;
}

static uint64_t *stack_word(int index)
{
    return &vm.stack[(vm.registers.sp - MADE_UP_STACK) / 8] + index;
}

TEST(each_layout_gives_inlined_methods_and_lines)
{
    for (unsigned major = 11; major <= 25; major++) {
        start(major);
        assert_string_equal(sample_at(100), INLINED CALLERS);
    }
}

TEST(other_versions_are_refused_and_a_starting_vm_is_retried)
{
    made_up_vm_build(&vm, 8);
    assert_int_equal(made_up_vm_open(&vm, &layout), -ENOTSUP);
    made_up_vm_build(&vm, 26);
    assert_int_equal(made_up_vm_open(&vm, &layout), -ENOTSUP);
    made_up_vm_set(&vm, 0, FIELD_call_stub_return, 0);
    assert_int_equal(made_up_vm_open(&vm, &layout), -EAGAIN);
}

TEST(every_instruction_that_builds_or_leaves_a_frame_has_its_caller)
{
    static const struct {
        uint64_t offset, unbuilt;
    } places[] = {{0, 24}, {7, 24}, {8, 16}, {25, 16}, {26, 24}, {33, 24}, {39, 24}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        start(21);
        vm.registers.bp = places[i].unbuilt == 24 ? *stack_word(2) : 0;
        vm.registers.ip = vm.code + places[i].offset;
        vm.registers.sp += places[i].unbuilt;
        assert_string_equal(sample_at(100), "shop.Cart.total:0;" CALLERS);
    }
}

TEST(a_stub_has_its_name_and_a_deoptimized_caller_its_own_line)
{
    start(21);
    *stack_word(-1) = vm.code + MADE_UP_CALL_RETURN;
    vm.registers.ip = vm.code + 0x800;
    vm.registers.sp -= 8;
    assert_string_equal(sample_at(100), "[jbyte_arraycopy]:0;" INLINED CALLERS);

    vm.registers.ip = vm.code + UINT64_C(4) * 0x800; /* a virtual call */
    *stack_word(0) = vm.code + MADE_UP_DEOPT_HANDLER;
    *stack_word(2) = vm.code + MADE_UP_CALL_RETURN;
    assert_string_equal(sample_at(200), "[virtual call]:0;" INLINED CALLERS);
}

TEST(code_that_was_replaced_around_the_sample_gets_no_name)
{
    start(21);
    vm.registers.ip = vm.code + MADE_UP_CALL_RETURN + 1;
    assert_string_equal(sample_at(100), "shop.Cart.total:0;" CALLERS);
    made_up_vm_set(&vm, vm.nmethod, FIELD_compile_id, 2);
    made_up_vm_set(&vm, vm.nmethod, FIELD_compiled_method, made_up_method(&vm, "B", "later", 1));
    assert_string_equal(sample_at(130), "?;");
    assert_int_equal(cut, CUT_VM_FRAME);
    assert_string_equal(sample_at(160), "B.later:0;" CALLERS);
}

TEST(a_method_that_was_replaced_around_the_sample_gets_no_name)
{
    start(21);
    assert_string_equal(sample_at(100), INLINED CALLERS);
    uint64_t other = made_up_method(&vm, "B", "later", 1);
    made_up_vm_set(&vm, vm.main, FIELD_constants, vm_read(&vm.remote, other, layout.constants));
    assert_string_equal(sample_at(130), INLINED "?;[call stub]:0;");
    assert_string_equal(sample_at(160), INLINED "B.later:310;[call stub]:0;");
}

TEST(a_return_barrier_is_a_virtual_threads_cut)
{
    start(21);
    *stack_word(3) = vm.code + UINT64_C(5) * 0x800;
    assert_string_equal(sample_at(100), INLINED);
    assert_int_equal(cut, CUT_VIRTUAL_THREAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layout_gives_inlined_methods_and_lines),
        cmocka_unit_test(other_versions_are_refused_and_a_starting_vm_is_retried),
        cmocka_unit_test(every_instruction_that_builds_or_leaves_a_frame_has_its_caller),
        cmocka_unit_test(a_stub_has_its_name_and_a_deoptimized_caller_its_own_line),
        cmocka_unit_test(code_that_was_replaced_around_the_sample_gets_no_name),
        cmocka_unit_test(a_method_that_was_replaced_around_the_sample_gets_no_name),
        cmocka_unit_test(a_return_barrier_is_a_virtual_threads_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
