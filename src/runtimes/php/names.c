#include "names.h"

#include "frames.h"

#include <symtop/text.h>

#include <stdio.h>
#include <string.h>

#define MAX_OPS_WITH_LINES 65536

/* Gives "" for no string. The name of an anonymous class ends at a NUL, before its address. */
static bool read_string(struct walk *walk, uint64_t string, char *text, size_t size)
{
    text[0] = '\0';
    if (!string)
        return true;
    uint64_t length = walk_word(walk, string + PHP_STRING_LENGTH);
    length = MIN(length, size - 1);
    text[length] = '\0';
    return length && walk_read(walk, text, string + PHP_STRING_TEXT, (uint32_t)length);
}

/* The start of the component that ends at `end`. */
static const char *component_before(const char *text, const char *end, char separator)
{
    const char *found = memrchr(text, separator, (size_t)(end - text));
    return found ? found + 1 : text;
}

/* Takes in the folders that repeat a name's namespace, as autoloaders lay them out. */
static const char *with_namespace(const char *path, const char *file, const char *name)
{
    const char *part = component_before(name, name + strlen(name), '\\');
    while (part > name && file > path) {
        const char *space = component_before(name, part - 1, '\\');
        const char *folder = component_before(path, file - 1, '/');
        if (part - space != file - folder ||
            strncasecmp(space, folder, (size_t)(part - 1 - space)) != 0)
            break;
        part = space;
        file = folder;
    }
    return file;
}

/* PHP has no import root that holds from one request to the next, so this goes by the path alone,
 * and a function gets the same file in every worker. `name` is its class's, its own, or "". */
static const char *shorten_path(const char *path, const char *name)
{
    static const char *const roots[] = {"/vendor/", "/share/php/"};
    const char *below_root = NULL;
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        for (const char *at = strstr(path, roots[i]); at; at = strstr(at + 1, roots[i]))
            if (!below_root || at + strlen(roots[i]) > below_root)
                below_root = at + strlen(roots[i]);
    if (below_root)
        return below_root;
    const char *file = component_before(path, path + strlen(path), '/');
    if (name[0] && !strstr(name, "@anonymous"))
        return with_namespace(path, file, name);
    /* Only its file tells nameless code apart, and many files are called index.php. */
    return file > path + 1 ? component_before(path, file - 1, '/') : file;
}

/* Frames read from outside get their position from a register, and need the table for it. */
static void read_lines(struct walk *walk, const struct script_frame *frame,
                       struct function_description *description)
{
    struct php_op ops[64];
    uint32_t size = MIN(frame->code_size, MAX_OPS_WITH_LINES * (uint32_t)sizeof ops[0]);
    uint32_t line = 0;
    for (uint32_t offset = 0; offset < size; offset += sizeof ops[0]) {
        size_t index = offset / sizeof ops[0] % COUNT_OF(ops);
        if (!index &&
            !walk_read(walk, ops, frame->code + offset, MIN(size - offset, (uint32_t)sizeof ops))) {
            description->lines.count = 0;
            return;
        }
        if (ops[index].line != line)
            vec_push(&description->lines, (struct line_start){offset, ops[index].line});
        line = ops[index].line;
    }
    vec_push(&description->lines, (struct line_start){size, 0});
}

static bool has_identity(struct walk *walk, const struct script_frame *frame, uint64_t file)
{
    return frame->identity == php_identity(frame, php_hash_string(walk, frame->function),
                                           php_hash_string(walk, frame->extra[PHP_EXTRA_CLASS]),
                                           php_hash_code(walk, frame, php_hash_string(walk, file)));
}

bool php_describe(const struct interpreter *interpreter, struct walk *walk,
                  const struct script_frame *frame, struct function_description *description)
{
    (void)interpreter;
    char name[sizeof description->name], class[sizeof description->name];
    char *path = description->path;
    uint64_t file = frame->flags & PHP_FRAME_BUILT_IN ? 0 : frame->extra[PHP_EXTRA_FILE];
    /* The strings may be freed and replaced at any moment, so check on both sides of the reads. */
    if (!has_identity(walk, frame, file) ||
        !read_string(walk, frame->function, name, sizeof name) ||
        !read_string(walk, frame->extra[PHP_EXTRA_CLASS], class, sizeof class) ||
        !read_string(walk, file, path, sizeof description->path) ||
        !has_identity(walk, frame, file))
        return false;

    text_copy(description->file, sizeof description->file,
              shorten_path(path, class[0] ? class : name));
    if (frame->flags & PHP_FRAME_CLOSURE)
        snprintf(name, sizeof name, "{closure:%u}", frame->flags >> PHP_FIRST_LINE_SHIFT);
    char *whole = mem_printf("%s%s%s", class, class[0] ? "::" : "", name[0] ? name : "{main}");
    text_copy(description->name, sizeof description->name, whole);
    free(whole);
    if (path[0] != '/' || strstr(path, " : eval()'d code"))
        path[0] = '\0';
    if (file && (frame->flags & PHP_FRAME_READ_LATE))
        read_lines(walk, frame, description);
    return true;
}
