/* The parts of script frames that every runtime shares: notes, the splice, and reused addresses. */
#include "../../src/runtimes/bpf/protocol.h"
#include "../../src/runtimes/known_code.h"
#include "../../src/runtimes/note.h"
#include "../../src/runtimes/splice.h"
#include "../support/unit.h"

#include <symtop/runtime_note.h>

#include <string.h>

#define LOOP 0x7000

static const struct record_layout layout = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                           PERF_SAMPLE_TIME};

static const struct note_record {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t size, magic;
    struct note_header note;
    uint64_t capture_size, capture_address;
    char captured[8];
    uint64_t frame_mark;
    struct script_frame frame;
} noted = {.header = {PERF_RECORD_SAMPLE, 0, sizeof noted},
           .tid = 7,
           .size = sizeof noted - offsetof(struct note_record, magic),
           .magic = NOTE_MAGIC,
           .note.image = 3,
           .capture_size = 5,
           .capture_address = 100,
           .captured = "total",
           .frame.identity = 42};

TEST(a_note_serves_only_the_next_sample)
{
    struct note_record sample = noted, lost = noted;
    struct runtime_note note = {0};
    sample.magic = 0;
    lost.header.type = PERF_RECORD_LOST;
    assert_true(runtime_note_take(&note, &layout, &noted.header));
    assert_false(runtime_note_take(&note, &layout, &sample.header));
    assert_true(note.tid == 7 && note.bytes.count);
    assert_false(runtime_note_take(&note, &layout, &sample.header));
    assert_int_equal(note.bytes.count, 0);

    assert_true(runtime_note_take(&note, &layout, &noted.header));
    assert_false(runtime_note_take(&note, &layout, &lost.header));
    assert_int_equal(note.bytes.count, 0);
    runtime_note_free(&note);
}

TEST(a_note_gives_its_frames_and_only_the_bytes_that_it_captured)
{
    const size_t size = sizeof noted - offsetof(struct note_record, note);
    const uint8_t *bytes = (const uint8_t *)&noted + sizeof noted - size;
    struct chain chain = {0};
    struct captures captures;
    char text[6] = "";
    assert_int_equal(note_decode(bytes, size, &chain, &captures), 3);
    assert_true(chain.frames.count == 1 && chain.frames.items[0].identity == 42);
    assert_true(remote_read(&captures.remote, text, 101, 4) && !captures.has_missed);
    assert_string_equal(text, "otal");
    assert_true(!remote_read(&captures.remote, text, 101, 5) && captures.has_missed);
    assert_int_equal(note_decode(bytes, size - 1, &chain, &captures), 0);

    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t kept = 1 + random_below(&seed, size);
        uint8_t *damaged = memcpy(mem_zalloc(kept, 1), bytes, kept);
        damaged[random_below(&seed, kept)] = (uint8_t)random_below(&seed, 256);
        note_decode(damaged, kept, &chain, &captures);
        assert_true(chain.frames.count <= 1);
        remote_read(&captures.remote, text, 96 + random_below(&seed, 16), 5);
        free(damaged);
    }
    vec_free(&chain.frames);
}

/* Native frames are 'n', or 'L' for the loop, and 100 bytes each. A script frame is a letter, and
 * the digit after it ends a run whose anchor is in that native frame. All are leaf first. */
static const char *merged(const char *natives, enum stack_cut cut, const char *scripts,
                          enum walk_end end)
{
    static char text[32];
    struct frame frames[8], names[8], result[20];
    struct script_frame script[8] = {0};
    uint64_t addresses[8], pointers[9] = {0};
    uint32_t places[8];
    struct interpreter interpreter = {.loops = {{LOOP, LOOP + 1}}};
    struct unwound_stack native = {.frames = frames,
                                   .depth = strlen(natives),
                                   .cut = cut,
                                   .stack_pointers = pointers,
                                   .addresses = addresses};
    for (size_t i = 0; natives[i]; i++) {
        frames[i] = (struct frame){NULL, (uint64_t)natives[i]};
        addresses[i] = natives[i] == 'L' ? LOOP : 0;
        pointers[i] = 100 * (i + 1);
    }
    struct splice splice = {.interpreter = &interpreter,
                            .native = &native,
                            .frames = script,
                            .end = end,
                            .places = places};
    for (; *scripts; scripts++) {
        if (*scripts > '9')
            names[splice.count++] = (struct frame){(struct object *)names, (uint64_t)*scripts};
        else
            script[splice.count - 1] = (struct script_frame){
                .flags = FRAME_ENDS_RUN, .anchor = 150 + 100 * (uint64_t)(*scripts - '0')};
    }
    splice_place_runs(&splice);
    size_t depth = splice_merge(&splice, names, (struct frame){(struct object *)text, '?'}, result);
    for (size_t i = 0; i < depth; i++)
        text[i] = (char)result[i].address;
    text[depth] = '\0';
    return text;
}

TEST(runs_go_where_their_anchors_are_or_leave_a_gap)
{
    assert_string_equal(merged("nLnLn", STACK_WHOLE, "ab1c3", WALK_WHOLE), "nabLncLn");
    /* A call that has not linked its frame yet. */
    assert_string_equal(merged("LnLn", STACK_WHOLE, "a2", WALK_WHOLE), "LnaLn");
    assert_string_equal(merged("nLn", CUT_COPY_FULL, "a1b5c7", WALK_WHOLE), "naLnbc");
    assert_string_equal(merged("nLnLn", STACK_WHOLE, "ab0c3", WALK_WHOLE), "n?LncLn");
    assert_string_equal(merged("nLnLn", STACK_WHOLE, "a1b7", WALK_WHOLE), "naLn?Ln");
    assert_string_equal(merged("nLn", STACK_WHOLE, "ab", WALK_BROKEN), "nab?Ln");
    assert_string_equal(merged("nLn", STACK_WHOLE, "", WALK_BROKEN), "n?Ln");
}

static const struct code_entry *see(struct known_code *known, uint64_t process, uint64_t identity,
                                    uint64_t code, uint64_t time)
{
    struct script_frame frame = {.identity = identity, .code = code, .code_size = 1000};
    struct chain chain = {.frames = {&frame, 1, 1}, .process = process};
    struct code_entry *found[4];
    known_code_add(known, 1, &chain, 0, time, false);
    size_t count = known_code_find(known, 1, code + 999, found, COUNT_OF(found));
    for (size_t i = 0; i < count; i++)
        if (found[i]->frame.identity == identity)
            return found[i];
    abort();
}

TEST(a_function_that_takes_anothers_address_replaces_it)
{
    struct known_code *known = known_code_new();
    struct code_entry *found[4];
    see(known, 1, 11, 5000, 1);
    assert_int_equal(see(known, 1, 11, 5000, 2)->first_seen, 1);
    const struct code_entry *second = see(known, 1, 22, 5900, 3);
    assert_true(second->replaced_identity == 11 && !second->alternates);
    assert_int_equal(known_code_find(known, 1, 5000, found, 4), 0);
    assert_true(see(known, 1, 11, 5000, 4)->alternates);

    /* Forks compile apart. */
    assert_int_equal(see(known, 2, 33, 5000, 5)->replaced_identity, 0);
    assert_int_equal(known_code_find(known, 1, 5000, found, 4), 2);
    assert_int_equal(known_code_find(known, 2, 5000, found, 4), 0);
    known_code_free(known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_note_serves_only_the_next_sample),
        cmocka_unit_test(a_note_gives_its_frames_and_only_the_bytes_that_it_captured),
        cmocka_unit_test(runs_go_where_their_anchors_are_or_leave_a_gap),
        cmocka_unit_test(a_function_that_takes_anothers_address_replaces_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
