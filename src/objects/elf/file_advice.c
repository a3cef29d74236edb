/* Why an ELF object's code has no names. A remedy offers only what the run has not tried. */
#include "elf_object.h"

#include <unistd.h>

#define SYMFS "give --symfs DIR"
#define IN_SYMFS "in the symfs folder, under its name or its whole path"

static const char *copy_remedy(const struct object_store *store)
{
    return store->symfs ? "put the original " IN_SYMFS : SYMFS " with the original in it";
}

/* Root reads a file through the process that maps it, whatever has become of its name. */
static const char *missing_file_remedy(const struct object_store *store)
{
    if (store->recorded)
        return copy_remedy(store);
    if (geteuid() == 0)
        return store->symfs ? "keep it for a moment after it has run, or put a copy " IN_SYMFS
                            : "keep it for a moment after it has run, or " SYMFS
                              " with a copy in it";
    return store->symfs ? "put the original " IN_SYMFS "; root can read it while its process runs"
                        : SYMFS " with the original in it; root can read it while its process runs";
}

static struct advice fault_advice(const struct object_store *store, enum file_fault fault)
{
    switch (fault) {
    case FILE_GONE:
        return (struct advice){"the file was gone by the time that symtop looked for it",
                               missing_file_remedy(store)};
    case FILE_REPLACED:
        return (struct advice){"the file at this path is not the one that ran",
                               missing_file_remedy(store)};
    case FILE_DENIED:
        return (struct advice){"this user may not read the file",
                               store->symfs ? "make it readable, or put a copy " IN_SYMFS
                                            : "make it readable, or " SYMFS " with a copy in it"};
    case FILE_DAMAGED:
        return (struct advice){"the file is damaged, or is not ELF", copy_remedy(store)};
    case FILE_TOO_MANY:
        return (struct advice){"more than 30,000 different files were mapped at once",
                               "watch fewer processes"};
    case FILE_NOT_ANSWERING:
        return (struct advice){"the file's filesystem did not answer in time",
                               store->recorded
                                   ? copy_remedy(store)
                                   : "check the mount; symtop tries again once it answers"};
    default:
        return (struct advice){0};
    }
}

struct advice elf_object_file_advice(const struct object *object)
{
    const struct elf_file *file = object->elf->file;
    if (file && file->changed)
        return (struct advice){"the file was overwritten while it was in use",
                               "deploy by renaming a new file into place, and restart the process"};
    if (file && file->timed_out)
        return fault_advice(object->store, FILE_NOT_ANSWERING);
    if (file && (file->missed_read || file->is_lost))
        return (struct advice){
            "the file was deleted or replaced, and symtop does not hold on to such files",
            "keep it in place until symtop has ended"};
    return fault_advice(object->store, object->elf->fault);
}

bool object_lacks_file(struct object *object)
{
    return object->elf && elf_object_file_advice(object).cause;
}

static struct advice stripped_advice(const struct object *object)
{
    const char *cause = "the file is stripped of these functions' symbols";
    bool has_symfs = object->store->symfs;
    if (!object->build_id.size)
        return (struct advice){cause, "build it without stripping; with no build id, a debug file "
                                      "counts only through its debug link"};
    if (object->elf->fetch_state == LOAD_UNDER_WAY)
        return (struct advice){"its debug file is being fetched from debuginfod", "wait"};
    if (debuginfod_is_wanted())
        return (struct advice){
            "the file is stripped, and debuginfod did not supply its symbols",
            has_symfs ? "install its debug package, or put an unstripped copy " IN_SYMFS
                      : "install its debug package, or " SYMFS " with an unstripped copy in it"};
    return (struct advice){
        cause,
        has_symfs
            ? "install its debug package, set DEBUGINFOD_URLS, or put an unstripped copy " IN_SYMFS
            : "install its debug package, set DEBUGINFOD_URLS, or " SYMFS
              " with an unstripped copy in it"};
}

struct advice elf_object_name_advice(struct object *object)
{
    const struct elf_object *elf = object->elf;
    /* Names that were read before the file was let go are all that it had. */
    bool was_read =
        elf->symbols_found != SYMBOLS_NONE && !elf->file->changed && !elf->file->timed_out;
    if (!elf->file && elf->source.has_stored_names)
        return (struct advice){"the recording has no names for this code, and its file is not here",
                               object->store->symfs ? "put an unstripped copy " IN_SYMFS
                                                    : SYMFS " with an unstripped copy in it"};
    if (!was_read && object_lacks_file(object))
        return elf_object_file_advice(object);
    if (elf->symbols_found == SYMBOLS_ALL)
        return (struct advice){
            "the file's symbol table leaves this code out",
            "keep local symbols (no strip -x or -Wl,-x), and give assembly a label with .size"};
    return stripped_advice(object);
}
