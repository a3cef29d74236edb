#include "names.h"

#include "lines.h"
#include "objects.h"

#include <symtop/text.h>

#include <string.h>

#define MAX_LINE_TABLE_BYTES (1U << 20)

/* Python holds the bytes of a path that are no UTF-8 as these surrogates. */
static bool is_escaped_byte(uint32_t point)
{
    return point >= 0xdc80 && point <= 0xdcff;
}

static size_t encode_utf8(uint32_t point, char bytes[4])
{
    if (point < 0x80 || point > 0x10ffff || is_escaped_byte(point)) {
        bytes[0] = (char)(point && point <= 0x10ffff ? point : '?');
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(0xf00U >> size | point);
    return size;
}

/* As much as fits, in UTF-8. */
static bool read_string(struct walk *walk, uint64_t string, char *into, size_t size)
{
    struct python_text text;
    uint8_t characters[PYTHON_MAX_TEXT_BYTES];
    *into = '\0';
    if (!python_find_text(walk, string, &text, false) ||
        (text.size && !walk_read(walk, characters, text.address, text.size)))
        return false;
    size_t used = 0;
    for (size_t i = 0; i < text.size; i += text.width) {
        uint32_t point = 0;
        char bytes[4];
        memcpy(&point, characters + i, text.width);
        size_t count = encode_utf8(point, bytes);
        if (used + count >= size)
            break;
        memcpy(into + used, bytes, count);
        used += count;
    }
    into[used] = '\0';
    return true;
}

static void read_module_name(struct walk *walk, uint64_t globals, char *name, size_t size)
{
    uint64_t key, value;
    if (!python_first_entry(walk, globals, &key, &value, false) ||
        !read_string(walk, key, name, size) || strcmp(name, "__name__") != 0 ||
        !read_string(walk, value, name, size))
        *name = '\0';
}

static const char *below_installation(const char *path)
{
    const char *found = NULL;
    for (const char *at = path; (at = strchr(at, '/')); at++) {
        size_t length = strcspn(at + 1, "/");
        bool is_root = !strncmp(at, "/site-packages/", 15) || !strncmp(at, "/dist-packages/", 15) ||
                       (!strncmp(at, "/python3.", 9) && at[1 + length] &&
                        ((at - path >= 4 && !strncmp(at - 4, "/lib", 4)) ||
                         (at - path >= 6 && !strncmp(at - 6, "/lib64", 6))));
        if (is_root)
            found = at + length + 2;
    }
    return found;
}

/* Where "a/b" stands at the end of path[0, end), for the module "a.b"; or NULL. */
static const char *find_module(const char *path, const char *end, const char *module)
{
    size_t length = strlen(module);
    if (!length || length > (size_t)(end - path))
        return NULL;
    const char *start = end - length;
    for (size_t i = 0; i < length; i++)
        if (start[i] != (module[i] == '.' ? '/' : module[i]))
            return NULL;
    return start == path || start[-1] == '/' ? start : NULL;
}

const char *python_short_file(const char *path, const char *module)
{
    const char *slash = strrchr(path, '/'), *installed = below_installation(path);
    if (!slash || *path == '<' || installed)
        return installed ? installed : path;
    const char *base = slash + 1, *found;
    if (strcmp(base, "__init__.py") != 0 && strcmp(base, "__main__.py") != 0) {
        found = find_module(path, base + strcspn(base, "."), module);
        return found ? found : base;
    }
    if ((found = find_module(path, slash, module)))
        return found;
    found = memrchr(path, '/', (size_t)(slash - path));
    return found ? found + 1 : path;
}

static void read_lines(struct walk *walk, const struct python_code *code,
                       struct function_description *description)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint64_t size;
    if (!walk_read(walk, &size, code->lines + layout->object_size, sizeof size))
        return;
    size_t wanted = MIN(size, MAX_LINE_TABLE_BYTES), done = 0;
    uint8_t *table = mem_resize(NULL, wanted + 1, 1);
    while (done < wanted) {
        uint32_t part = (uint32_t)MIN(wanted - done, MAX_CAPTURED_BYTES);
        if (!walk_read(walk, table + done, code->lines + layout->bytes_data + done, part))
            break;
        done += part;
    }
    python_decode_lines(layout->minor, table, done, done == size, code->first_line, description);
    free(table);
}

bool python_describe(const struct interpreter *interpreter, struct walk *walk,
                     const struct script_frame *frame, struct function_description *description)
{
    (void)interpreter;
    struct python_code code;
    if (!python_read_code(walk, frame->function, &code, false) ||
        (code.instructions != frame->code && !python_layout_of(walk)->frame_copy) ||
        !read_string(walk, code.name, description->name, sizeof description->name) ||
        !read_string(walk, code.file, description->path, sizeof description->path) ||
        frame->identity != python_identity(&code, python_hash_string(walk, code.name),
                                           python_hash_string(walk, code.file)))
        return false;
    char module[sizeof description->file] = "";
    read_module_name(walk, frame->extra[PYTHON_EXTRA_GLOBALS], module, sizeof module);
    text_copy(description->file, sizeof description->file,
              python_short_file(description->path, module));
    if (*description->path == '<')
        *description->path = '\0';
    read_lines(walk, &code, description);
    return true;
}
