#include "../../src/objects/elf/machine.h"
#include "../../src/objects/jit/jit_map.h"
#include "../../src/objects/kernel/kallsyms.h"
#include "../support/unit.h"

#include <symtop/objects.h>

#include <string.h>

static struct object_store *store;

static struct symbol spelled(const char *raw)
{
    struct symbol symbol;
    struct object *object = object_store_new_named(store, OBJECT_ELF, "test");
    object_add_symbol(object, 16, 16, raw);
    object_symbol(object, 20, &symbol);
    return symbol;
}

TEST(demangles_cpp_rust_and_go)
{
    static const char *const cases[][2] = {
        {"_ZNK6engine5IndexIiE6lookupERKi", "engine::Index<int>::lookup(int const&) const"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"_Z3runv.cold", "run() [clone .cold]"},
        {"_Znwm@plt", "operator new(unsigned long)@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate5store3mix", "mycrate::store::mix"},
        {"_RNvNtCs2468_07mycrate5store3mix", "_RNvNtCs2468_07mycrate5store3mix"},
        {"runtime.goexit.abi0", "runtime.goexit"},
        {"_Znot a name", "_Znot a name"},
        {"i", "i"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(spelled(cases[i][0]).name, cases[i][1]);
}

TEST(demangles_long_names_but_not_explosive_ones)
{
    char name[4096] = "_ZN";
    char *end = name + 3;
    for (int i = 0; i < 400; i++)
        end = stpcpy(end, "5scope");
    stpcpy(end, "4lastEv");
    assert_string_equal(spelled(name).short_name, "scope::last");

    /* Each parameter is a pair of the one before: 2^34 bytes in all. */
    end = stpcpy(name, "_Z1f1PIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *digit; digit++)
        end += sprintf(end, "S_IS%c_S%c_E", *digit, *digit);
    assert_string_equal(spelled(name).name, name);
}

TEST(short_names_keep_the_method)
{
    static const char *const cases[][2] = {
        {"engine::Index<std::map<int, std::vector<int> >, int>::lookup(std::string const&) const",
         "Index<…>::lookup"},
        {"ns::(anonymous namespace)::parse(char const*)", "ns::parse"},
        {"(anonymous namespace)::parse(char const*)", "parse"},
        {"java.lang.String[] com.shop.Cart.labels(int, boolean)", "com.shop.Cart.labels"},
        {"void com.shop.Cart.<init>()", "com.shop.Cart.<init>"},
        {"int a.B$$Lambda$1/0x0800.run(long)", "a.B$$Lambda$1/0x0800.run"},
        {"a::Matrix<float>::operator()(int, int)", "Matrix<…>::operator()"},
        {"std::operator<< <char>(std::ostream&, char)", "std::operator<< <…>"},
        {"a::Ptr<b::T>::operator->() const", "Ptr<…>::operator->"},
        {"a::Key::operator<(a::Key const&) const", "Key::operator<"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"a::Pool::run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda}::operator()"},
        {"a::B::name[abi:cxx11]() const", "B::name"},
        {"a::B::run(int) [clone .cold]", "B::run.cold"},
        {"a::B::run(int)@plt", "B::run@plt"},
        {"<app::store::Table<T> as app::store::Mix>::mix", "Table<…>::mix"},
        {"core::fmt::num::<impl core::fmt::Display for u32>::fmt", "u32::fmt"},
        {"core::ptr::drop_in_place::<alloc::vec::Vec<u8>>", "ptr::drop_in_place<…>"},
        {"std::rt::lang_start::{{closure}}", "lang_start::{{closure}}"},
        {"a::call<fn(u8) -> u8>", "a::call<…>"},
        {"github.com/user/db.(*Table).Scan", "db.(*Table).Scan"},
        {"JS:*parse /srv/app.js:3:1", "JS:*parse /srv/app.js:3:1"},
        {"memcpy", "memcpy"},
        {"[unknown]", "[unknown]"},
        {"::", "::"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(spelled(cases[i][0]).short_name, cases[i][1]);
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct table_symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol_table_name(table, symbol) : "";
}

TEST(the_plainest_alias_wins)
{
    struct symbol_table table = {0};
    struct table_symbol function = {.start = 100, .size = 50}, local = function, label = function;
    local.is_local = label.is_label = true;
    symbol_table_add(&table, local, "__GI___libc_free");
    symbol_table_add(&table, function, "__libc_free");
    symbol_table_add(&table, function, "cfree");
    symbol_table_add(&table, function, "free");
    symbol_table_add(&table, local, "f");
    symbol_table_add(&table, label, "a");
    label.start = 120;
    symbol_table_add(&table, label, "inner_loop");
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 99), "");
    assert_string_equal(name_at(&table, 100), "free");
    assert_string_equal(name_at(&table, 149), "free");
    assert_string_equal(name_at(&table, 150), "");
    symbol_table_free(&table);
}

TEST(later_ranges_win_as_in_a_model)
{
    struct object *object = object_store_new_named(store, OBJECT_JIT, "test");
    uint64_t seed = 1, model[300] = {0};
    for (uint64_t round = 1; round < 500; round++) {
        char name[16];
        uint64_t start = random_below(&seed, 250), size = random_below(&seed, 30);
        snprintf(name, sizeof name, "%u", (unsigned)round);
        object_add_symbol(object, start, size, name);
        for (uint64_t address = 0; address < COUNT_OF(model); address++) {
            struct symbol symbol;
            model[address] = address - start < size ? round : model[address];
            object_symbol(object, address, &symbol);
            assert_int_equal(symbol.name ? atoi(symbol.name) : 0, model[address]);
        }
    }
}

static struct kallsyms kallsyms_of(const char *text)
{
    struct kallsyms symbols;
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    kallsyms_read(&symbols, file, true);
    fclose(file);
    return symbols;
}

TEST(kallsyms_has_the_core_modules_and_bpf_programs)
{
    struct kallsyms symbols = kallsyms_of("0000000000000000 A fixed_percpu_data\n"
                                          "ffffffff81000000 T _stext\n"
                                          "ffffffff81000000 T startup\n"
                                          "ffffffff81000100 T __pfx_schedule\n"
                                          "ffffffff81000110 T __sched_text_start\n"
                                          "ffffffff81000110 T __schedule\n"
                                          "ffffffff81000200 D _etext\n"
                                          "ffffffff82000000 t freed_after_boot\n"
                                          "ffffffffc0002000 t ext4_write\t[ext4]\n"
                                          "ffffffffc0001000 t ext4_read\t[ext4]\n"
                                          "ffffffffc0900000 t bpf_prog_1_filter\t[bpf]\n");
    assert_string_equal(name_at(&symbols.core, 0xffffffff81000010), "startup");
    assert_string_equal(name_at(&symbols.core, 0xffffffff81000110), "__schedule");
    assert_int_equal(symbols.core_end, 0xffffffff81000200);
    assert_string_equal(name_at(&symbols.loaded, 0xffffffffc0001fff), "ext4_read\t[ext4]");
    assert_string_equal(name_at(&symbols.loaded, 0xffffffffc0800000), "");
    assert_string_equal(name_at(&symbols.loaded, 0xffffffffc0900010), "bpf_prog_1_filter\t[bpf]");
    kallsyms_free(&symbols);

    symbols = kallsyms_of("0000000000000000 T _stext\n0000000000000000 T _etext\n");
    assert_int_equal(symbols.core.symbols.count + symbols.core_end, 0);
    kallsyms_free(&symbols);
}

static struct symbol recorded_kernel_symbol(const struct kernel_identity *identity, bool *is_stale,
                                            char name[64])
{
    struct object_store *recorded =
        object_store_new(&(struct object_store_options){.recorded = true});
    struct object *kernel = object_store_kernel(recorded);
    struct symbol symbol;
    object_store_set_kernel(recorded, identity);
    object_symbol(kernel, identity->address + 0x10000, &symbol);
    object_store_settle(recorded);
    object_symbol(kernel, identity->address + 0x10000, &symbol);
    *is_stale = object_is_stale(kernel);
    snprintf(name, 64, "%s", symbol.name ? symbol.name : "");
    object_store_free(recorded);
    return symbol;
}

TEST(a_recorded_kernel_is_relocated_or_refused)
{
    struct kernel_identity identity;
    kernel_identity_of_host(&identity);
    if (!identity.address || !identity.build_id_size) {
        print_message("the kernel's addresses are hidden\n");
        skip();
    }
    char here[64], moved[64];
    bool is_stale;
    uint64_t start = recorded_kernel_symbol(&identity, &is_stale, here).start;
    assert_true(*here && !is_stale);
    identity.address += 0x200000;
    assert_int_equal(recorded_kernel_symbol(&identity, &is_stale, moved).start, start + 0x200000);
    assert_string_equal(moved, here);
    identity.build_id[0]++;
    recorded_kernel_symbol(&identity, &is_stale, moved);
    assert_true(!*moved && is_stale);
}

static void count_line(void *count, uint64_t start, uint64_t size, const char *name)
{
    assert_int_equal(start, 0xab);
    assert_int_equal(size, 0x10);
    assert_string_equal(name, "a  b");
    ++*(int *)count;
}

TEST(jit_map_lines_as_runtimes_write_them)
{
    char text[] = "ab 10 a  b\n0xAB\t0X10  a  b \r\n\n-1 10 c\nab 10\nab 10x c\n"
                  "10000000000000000 1 c\nab 10 half";
    int count = 0;
    assert_int_equal(jit_map_parse(text, sizeof text - 1, count_line, &count),
                     sizeof text - sizeof "ab 10 half");
    assert_int_equal(count, 2);
}

TEST(jumps_are_followed)
{
    assert_int_equal(machine_x86_64.jump_target(cursor_over("\xe9\xfb\xfe\xff\xff", 5), 0x900),
                     0x800);
    assert_int_equal(machine_x86_64.jump_target(cursor_over("\x55\x48\x89\xe5\xe9", 5), 0x900), 0);
    assert_int_equal(machine_arm64.jump_target(cursor_over("\xc0\xff\xff\x17", 4), 0x900), 0x800);
}

TEST(every_cut_has_a_cause_and_a_remedy)
{
    for (enum stack_cut cut = CUT_COPY_FULL; cut < STACK_CUT_COUNT; cut++) {
        assert_true(*cut_advice(cut, NULL, NULL).cause);
        assert_true(*cut_advice(cut, NULL, NULL).remedy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_cpp_rust_and_go),
        cmocka_unit_test(demangles_long_names_but_not_explosive_ones),
        cmocka_unit_test(short_names_keep_the_method),
        cmocka_unit_test(the_plainest_alias_wins),
        cmocka_unit_test(later_ranges_win_as_in_a_model),
        cmocka_unit_test(kallsyms_has_the_core_modules_and_bpf_programs),
        cmocka_unit_test(a_recorded_kernel_is_relocated_or_refused),
        cmocka_unit_test(jit_map_lines_as_runtimes_write_them),
        cmocka_unit_test(jumps_are_followed),
        cmocka_unit_test(every_cut_has_a_cause_and_a_remedy),
    };
    store = object_store_new(&(struct object_store_options){0});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    object_store_free(store);
    return failures;
}
