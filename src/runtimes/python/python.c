/* Finds the version of a CPython process, and checks its layout. */
#include "python.h"

#include "../cold_part.h"
#include "names.h"
#include "objects.h"
#include "place.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"
#define FIRST_STABLE_LEVEL 0xc /* of a release candidate; before it, structs still change */
#define MAX_MEMBERS 32
#define MAX_DATA_BYTES (64U << 20)

/* The start of _PyRuntime from 3.13, which is the same in every version. */
struct debug_header {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

/* PyMemberDef, of the stable ABI. */
struct member_definition {
    uint64_t name, type, offset, flags, documentation;
};

static uint64_t address_of(const struct interpreter *interpreter, const char *symbol)
{
    struct object_export found;
    return object_find_export(interpreter->object, symbol, &found)
               ? found.address + interpreter->bias
               : 0;
}

/* Takes "3.9.2 (default, ..." or "3.10.4 | packaged by ...". */
static bool take_banner(const char *text, struct interpreter *interpreter, uint64_t *version)
{
    unsigned major, minor, patch;
    char suffix[8] = "", next = 0;
    int length = 0;
    if ((*text != '2' && *text != '3') ||
        sscanf(text, "%1u.%2u.%3u%n", &major, &minor, &patch, &length) != 3)
        return false;
    if (sscanf(text + length, "%7[abrc0-9+] %c", suffix, &next) != 2 && text[length] == ' ')
        next = text[length + 1];
    if (next != '(' && next != '|')
        return false;
    snprintf(interpreter->version, sizeof interpreter->version, "%u.%u.%u%s", major, minor, patch,
             suffix);
    *version = major << 24 | minor << 16 |
               (*suffix == 'a' || *suffix == 'b' ? 0 : FIRST_STABLE_LEVEL << 4);
    return true;
}

/* Before 3.11 only Py_GetVersion()'s buffer tells the version. It is filled as Python starts. */
static int find_banner(struct interpreter *interpreter, struct remote *memory, uint64_t *version)
{
    enum {
        STEP = 4096,
        OVERLAP = 32
    };
    struct object_extent data;
    if (!object_data_extent(interpreter->object, &data) || data.memory_size > MAX_DATA_BYTES)
        return -ENOTSUP;
    for (uint64_t offset = data.file_size / 8 * 8; offset < data.memory_size; offset += STEP) {
        char text[STEP + OVERLAP + 1] = "";
        size_t size = MIN(data.memory_size - offset, STEP + OVERLAP);
        if (!remote_read(memory, text, interpreter->bias + data.address + offset, size))
            continue;
        for (size_t i = 0; i < MIN(size, STEP); i += 8)
            if (take_banner(text + i, interpreter, version))
                return 0;
    }
    return -EAGAIN;
}

/* In the form of PY_VERSION_HEX. */
static int read_version(struct interpreter *interpreter, struct remote *memory, uint64_t *version)
{
    uint64_t address = address_of(interpreter, "Py_Version");
    if (!address)
        return find_banner(interpreter, memory, version);
    if (object_read_code(interpreter->object, address - interpreter->bias, version,
                         sizeof *version) != sizeof *version)
        return -ENOTSUP;
    unsigned hex = (unsigned)*version, level = hex >> 4 & 15;
    char suffix[8] = "";
    if (level >= 0xa && level <= 0xc)
        snprintf(suffix, sizeof suffix, "%s%u",
                 level == 0xa   ? "a"
                 : level == 0xb ? "b"
                                : "rc",
                 hex & 15);
    snprintf(interpreter->version, sizeof interpreter->version, "%u.%u.%u%s", hex >> 24,
             hex >> 16 & 255, hex >> 8 & 255, suffix);
    return 0;
}

static bool take_published_offsets(struct remote *memory, struct python_image *image,
                                   const struct python_layout *published_at)
{
    uint16_t values[sizeof image->layout / sizeof(uint16_t)], places[COUNT_OF(values)];
    memcpy(values, &image->layout, sizeof values);
    memcpy(places, published_at, sizeof places);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        uint64_t value = places[i] ? remote_word(memory, image->runtime + places[i]) : values[i];
        if (value > UINT16_MAX)
            return false;
        values[i] = (uint16_t)value;
    }
    memcpy(&image->layout, values, sizeof values);
    return true;
}

static bool text_is(struct remote *memory, uint64_t address, const char *expected)
{
    char text[32];
    size_t size = strlen(expected) + 1;
    return remote_read(memory, text, address, size) && !memcmp(text, expected, size);
}

/* The type tells Python programs where a code object's members are. */
static bool has_code_member(struct remote *memory, const struct python_image *image,
                            const char *name, uint64_t offset)
{
    uint64_t members = remote_word(memory, image->code_type + image->layout.type_members);
    struct member_definition member;
    for (size_t i = 0;
         i < MAX_MEMBERS &&
         remote_read(memory, &member, members + i * sizeof member, sizeof member) && member.name;
         i++)
        if (text_is(memory, member.name, name))
            return member.offset == offset;
    return false;
}

static bool layout_holds(struct remote *memory, const struct python_image *image)
{
    const struct python_layout *layout = &image->layout;
    return layout->frame_instruction < layout->frame_size &&
           layout->frame_owner < layout->frame_size && layout->code_lines < layout->code_size &&
           has_code_member(memory, image, "co_filename", layout->code_file) &&
           has_code_member(memory, image, "co_firstlineno", layout->code_first_line) &&
           has_code_member(memory, image,
                           layout->minor < PYTHON_PLAIN_FRAMES ? "co_name" : "co_qualname",
                           layout->code_name);
}

static int python_open(struct interpreter *interpreter, const struct runtime_thread *thread)
{
    struct python_image *image = (struct python_image *)interpreter->layout;
    struct object_export loop;
    struct debug_header header;
    uint64_t hex = 0;
    int result = read_version(interpreter, thread->memory, &hex);
    if (result)
        return result;
    uint64_t slot = object_export_slot(interpreter->object, "_PyRuntime");
    image->runtime = slot ? remote_word(thread->memory, slot + interpreter->bias)
                          : address_of(interpreter, "_PyRuntime");
    if (slot && !image->runtime)
        return -EAGAIN;
    image->code_type = address_of(interpreter, "PyCode_Type");
    if (hex >> 24 != 3 || (hex >> 4 & 15) < FIRST_STABLE_LEVEL || !image->runtime ||
        !image->code_type || !object_find_export(interpreter->object, LOOP_SYMBOL, &loop))
        return -ENOTSUP;
    if (!remote_read(thread->memory, &header, image->runtime, sizeof header))
        return -EAGAIN;

    bool publishes = !memcmp(header.cookie, "xdebugpy", sizeof header.cookie);
    const struct python_version *version =
        python_version_of(hex >> 16 & 255, publishes && header.is_free_threaded);
    if (!version)
        return -ENOTSUP;
    image->layout = version->layout;
    if (version->published_at.code_name && !publishes)
        return -EAGAIN;
    if (!take_published_offsets(thread->memory, image, &version->published_at) ||
        !layout_holds(thread->memory, image))
        return -ENOTSUP;

    uint64_t start = loop.address + interpreter->bias;
    interpreter->loops[0] = (struct code_range){start, start + loop.size};
    interpreter->loops[1] = find_cold_part(interpreter, loop.address);
    return 0;
}

const struct runtime python_runtime = {
    .name = "python",
    .language = SCRIPT_PYTHON,
    .symbols = {LOOP_SYMBOL, "PyEval_EvalFrameEx"},
    .supported = "CPython 3.9 to 3.14",
    .open = python_open,
    .walk_start = python_walk_start,
    .walk_step = python_walk_step,
    .describe = python_describe,
    .place = python_place,
    .witnesses = python_witnesses,
    .has_witness_per_run = true,
};
