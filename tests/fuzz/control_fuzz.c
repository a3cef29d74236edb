/* What a user types or a script sends: control commands, and the values of options. */
#include "../../src/live/control.h"
#include "../../src/live/readers/reader_layout.h"

#include <symtop/events.h>
#include <symtop/units.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void feed(const uint8_t *bytes, size_t size, bool one_byte)
{
    struct control control = {.fd = -1, .ack_fd = -1, .one_byte = one_byte};
    struct control_command command;
    for (size_t i = 0; i < size; i++)
        if (control_feed(&control, (char)bytes[i], &command) &&
            (command.action > CONTROL_UNKNOWN || strlen(command.argument) > CONTROL_MAX_COMMAND))
            abort();
}

static void check_layout(const char *text)
{
    struct cpus sampled = {{0x3d}};
    struct reader_layout layout = {0};
    struct error error;
    size_t given = 0;
    int result = reader_layout_make(&layout, text, &sampled, 999, &error);
    vec_each (place, &layout.places)
        given += cpus_count(&place->cpus);
    if (result == 0 && given != cpus_count(&sampled))
        abort();
    vec_free(&layout.places);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    feed(bytes, size, false);
    feed(bytes, size, true);
    char *text = mem_strndup((const char *)bytes, size);
    uint64_t number;
    struct event event;
    struct error error;
    parse_time(text, &number);
    parse_size(text, &number);
    event_parse(text, &event, &error);
    check_layout(text);
    free(text);
    return 0;
}
