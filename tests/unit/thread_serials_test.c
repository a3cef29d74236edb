#include "../../src/replay/thread_serials.h"
#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <symtop/clock.h>

/* The serial that thread 1 of the next part gets. */
static uint32_t serial_in_next_part(struct thread_serials *serials, uint64_t ended)
{
    struct thread_update update = made_up_thread(1, 1, "worker");
    update.ended = ended;
    thread_serials_next_part(serials);
    thread_serials_update(serials, 0, &update, 1);
    return update.thread;
}

TEST(a_thread_keeps_its_serial_in_the_dumps_after_its_end)
{
    struct thread_serials serials = {0};
    assert_int_equal(serial_in_next_part(&serials, TIME_NEVER), 1);
    for (int part = 0; part < 3; part++)
        assert_int_equal(serial_in_next_part(&serials, 500), 1);
    thread_serials_free(&serials);
}

TEST(a_later_thread_of_the_same_id_and_name_is_another)
{
    struct thread_serials serials = {0};
    assert_int_equal(serial_in_next_part(&serials, 500), 1);
    assert_int_equal(serial_in_next_part(&serials, 900), 2);
    assert_int_equal(serial_in_next_part(&serials, TIME_NEVER), 3);
    thread_serials_free(&serials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_keeps_its_serial_in_the_dumps_after_its_end),
        cmocka_unit_test(a_later_thread_of_the_same_id_and_name_is_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
