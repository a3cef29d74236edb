#include "address_space_internal.h"

#include <symtop/procfs.h>
#include <symtop/vec.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Segments that are aligned for huge pages leave holes of up to this size between them. */
#define MAX_SEGMENT_GAP (UINT64_C(4) << 20)

struct maps_line {
    char *text;
    size_t capacity;
    struct object_source source; /* empty past the file's ends */
};

/* Takes a number and the separator after it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool read_line(FILE *file, struct maps_line *line)
{
    struct object_source *source = &line->source;
    *source = (struct object_source){.path = "", .is_data = true};
    if (getline(&line->text, &line->capacity, file) < 0)
        return false;
    char *at = line->text;
    source->start = take_number(&at, 16);
    source->end = take_number(&at, 16);
    if (strnlen(at, 5) < 5)
        return true;
    source->is_data = at[2] != 'x' || source->end <= source->start;
    at += 5;
    source->file_offset = take_number(&at, 16);
    source->major = (uint32_t)take_number(&at, 16);
    source->minor = (uint32_t)take_number(&at, 16);
    source->inode = take_number(&at, 10);
    at += strspn(at, " ");
    *strchrnul(at, '\n') = '\0';
    source->path = at;
    return true;
}

static bool adopt_from(struct address_space *space, struct mapping *anonymous,
                       const struct object_source *source, struct object_source *neighbour)
{
    if (!neighbour->inode || neighbour->end + MAX_SEGMENT_GAP < source->start ||
        neighbour->start > source->end + MAX_SEGMENT_GAP)
        return false;
    struct mapping beside = address_space_open(space, neighbour, 0);
    return mapping_adopt_text(anonymous, source, &beside);
}

static void add_line(struct address_space *space, struct object_source *before,
                     struct object_source *source, struct object_source *after, uint64_t time)
{
    if (source->is_data || strcmp(source->path, "[vsyscall]") == 0)
        return;
    struct mapping mapping = address_space_open(space, source, time);
    if (!mapping.object && !adopt_from(space, &mapping, source, before))
        adopt_from(space, &mapping, source, after);
    address_space_insert(space, mapping, true);
}

static int read_through(struct address_space *space, int32_t tid, uint64_t time)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/maps", address_space_pid(space), tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    struct maps_line lines[3] = {0};
    bool has_more = read_line(file, &lines[1]), is_empty = !has_more;
    for (size_t i = 1; has_more; i++) {
        has_more = read_line(file, &lines[(i + 1) % 3]);
        add_line(space, &lines[(i - 1) % 3].source, &lines[i % 3].source,
                 &lines[(i + 1) % 3].source, time);
    }
    int result = is_empty || ferror(file) ? -ESRCH : 0;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        free(lines[i].text);
    fclose(file);
    return result;
}

static bool is_gone(int result)
{
    return result == -ESRCH || result == -ENOENT;
}

/* Any thread may exit at any moment, and a main thread that has done so lists nothing. */
int address_space_read_procfs(struct address_space *space, uint64_t time)
{
    int result = read_through(space, address_space_pid(space), time);
    if (!is_gone(result))
        return result;
    struct id_list tids = {0};
    procfs_threads(address_space_pid(space), &tids);
    for (size_t i = 1; i < tids.count && is_gone(result); i++)
        result = read_through(space, tids.items[i], time);
    vec_free(&tids);
    return result;
}
