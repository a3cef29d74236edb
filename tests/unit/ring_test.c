/* Rings in plain memory, written as the kernel writes them. */
#include "../support/unit.h"

#include <symtop/memory.h>
#include <symtop/ring.h>

#define RING_SIZE 256

struct fake_ring {
    struct perf_event_mmap_page control;
    _Alignas(8) uint8_t data[RING_SIZE];
    struct ring ring;
};

static void init(struct fake_ring *fake)
{
    *fake = (struct fake_ring){
        .ring = {.fd = -1, .control = &fake->control, .data = fake->data, .size = RING_SIZE}};
}

/* The record's type is its number, and so is each byte of its body. */
static void put(struct fake_ring *fake, uint64_t position, uint8_t number, uint16_t size)
{
    *(struct perf_event_header *)(void *)&fake->data[position % RING_SIZE] =
        (struct perf_event_header){.type = number, .size = size};
    for (size_t i = sizeof(struct perf_event_header); i < size; i++)
        fake->data[(position + i) % RING_SIZE] = number;
}

static void check(const struct perf_event_header *record, uint8_t number)
{
    assert_int_equal(record->type, number);
    for (size_t i = sizeof *record; i < record->size; i++)
        assert_int_equal(((const uint8_t *)record)[i], number);
}

TEST(records_that_wrap_come_in_one_piece)
{
    struct fake_ring fake;
    uint64_t seed = 1;
    init(&fake);
    for (uint8_t number = 1; number < 200; number++) {
        uint16_t size = (uint16_t)(8 + 8 * random_below(&seed, 20));
        put(&fake, fake.control.data_head, number, size);
        uint64_t head = fake.control.data_head += size;
        assert_int_equal(ring_backlog(&fake.ring), size);
        const struct perf_event_header *record = ring_peek(&fake.ring, head);
        check(record, number);
        ring_consume(&fake.ring, record);
        assert_null(ring_peek(&fake.ring, head));
        assert_int_equal(fake.control.data_tail, head);
    }
    free(fake.ring.joined);
}

static void check_copy(struct fake_ring *fake, uint8_t newest, size_t count, bool overwritten)
{
    struct ring_copy copy = ring_copy_backward(&fake->ring);
    assert_int_equal(copy.size, count * 40);
    assert_int_equal(copy.overwritten, overwritten);
    for (size_t i = 0; i < count; i++)
        check((const void *)(copy.bytes + 40 * i), (uint8_t)(newest - i));
    free(copy.bytes);
}

TEST(a_backward_ring_gives_each_whole_record_once)
{
    struct fake_ring fake;
    init(&fake);
    check_copy(&fake, 0, 0, false);
    for (uint8_t number = 1; number <= 30; number++) {
        put(&fake, fake.control.data_head -= 40, number, 40);
        if (number == 3 || number == 8)
            check_copy(&fake, number, number == 3 ? 3 : 5, false);
    }
    check_copy(&fake, 30, RING_SIZE / 40, true);
    check_copy(&fake, 0, 0, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_that_wrap_come_in_one_piece),
        cmocka_unit_test(a_backward_ring_gives_each_whole_record_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
