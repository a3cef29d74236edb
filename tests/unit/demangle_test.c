#include "../../src/objects/names.h"
#include "../support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST(demangles_d_and_ocaml)
{
    static const char *const cases[][2] = {
        {"_D4shop4cart5totalFiZi", "shop.cart.total(int)"},
        {"_D4shop4cart5totalFiZi.part.0", "shop.cart.total(int)"},
        {"_D4shop4cart5totalFiZi@plt", "shop.cart.total(int)@plt"},
        {"_D4shop5mergeFAiQcZv", "shop.merge(int[], int[])"},
        {"_Dmain", "D main"},
        {"_DYNAMIC", NULL},
        {"camlShop__Cart__total_271", "Shop.Cart.total"},
        {"camlStdlib__List.map_12", "Stdlib.List.map"},
        {"camlStdlib__$40_196", "Stdlib.@"},
        {"camlShop__fun_12", "Shop.fun_12"},
        {"camlShop__entry", "Shop.entry"},
        {"caml_alloc_shr", NULL},
        {"camlShop", NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *name = name_demangle(cases[i][0]);
        assert_string_equal(name ? name : "none", cases[i][1] ? cases[i][1] : "none");
        free(name);
    }
}

/* Each parameter is a map from the one before to the one before. */
static char *demangle_doubling(int levels)
{
    char name[512] = "_D1fFHiHii", *end = name + strlen(name);
    for (int i = 0; i < levels; i++)
        end = stpcpy(end, "HQgQi");
    stpcpy(end, "Zv");
    return name_demangle(name);
}

TEST(refuses_explosive_d_names)
{
    char *name = demangle_doubling(4);
    assert_true(name && strlen(name) > 400);
    free(name);
    assert_null(demangle_doubling(60));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_d_and_ocaml),
        cmocka_unit_test(refuses_explosive_d_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
