/* An object that is an ELF file or the vDSO, and the parts that load for it on demand. */
#ifndef OBJECTS_ELF_ELF_OBJECT_H
#define OBJECTS_ELF_ELF_OBJECT_H

#include "../loader.h"
#include "../script.h"
#include "../symbol_table.h"
#include "elf_file.h"
#include "file_search.h"
#include "stored_symbols.h"

enum load_state {
    LOAD_NOT_ASKED,
    LOAD_UNDER_WAY,
    LOAD_DONE,
};

enum symbols_found {
    SYMBOLS_NONE, /* they were never read */
    SYMBOLS_SOME, /* the file is stripped */
    SYMBOLS_ALL,
};

struct elf_object {
    struct elf_file *file; /* NULL for any fault */
    enum file_fault fault;
    struct object_source source; /* its first mapping, without the pointers */
    /* Without a file: the addresses that were mapped, and how far they lie above their offsets.
     * Only a recording with stored names knows that; otherwise frames hold file offsets. */
    _Atomic uint64_t mapped_from, mapped_to, address_shift;
    _Atomic uint64_t checked_at; /* when a mapping's file was last sought */
    _Atomic uint64_t asked_at;   /* when a query last needed more than the kept names */
    _Atomic int32_t last_mapper;
    atomic_uint mapper_count;
    /* After its file did not answer: whether it is being sought again, and with a use, the result.
     */
    atomic_bool is_retrying;
    struct object *_Atomic replacement;

    pthread_mutex_t cfi_lock;
    struct cfi_tables *cfi;

    pthread_mutex_t debug_lock;
    bool debug_file_was_sought;
    struct elf_file *debug_file, *fetched_file;

    /* Under the object's lock. */
    enum load_state symbols_state, fetch_state;
    enum symbols_found symbols_found;
    struct symbol_table symbols;
    struct stored_symbols stored;
    struct object_lines *lines;
};

struct object *elf_object_new(struct object_store *store, const struct object_source *source,
                              struct elf_file *file, enum file_fault fault);
/* Asks debuginfod, if the user named a server. Returns whether an answer is still to come. The
 * object must be locked. */
bool elf_object_fetch(struct object *object);

/* Starts loading what the history will want of it. Returns whether the file is needed no longer. */
bool elf_object_prepare_release(struct object *object);
/* Drops all but the kept names and known lines. Returns false if it is used, or was not prepared.
 */
bool elf_object_shrink(struct object *object);
/* Roughly, the bytes that shrinking would free. */
size_t elf_object_table_size(struct object *object);

/* file_advice.c. Why nothing can be read of the object's file; no cause where it can. */
struct advice elf_object_file_advice(const struct object *object);
/* The object must be locked. */
struct advice elf_object_name_advice(struct object *object);

/* debug_files.c. The object owns its debug file; the caller owns dwz's shared one. */
struct elf_file *elf_object_debug_file(struct object *object);
struct elf_file *shared_debug_file_open(struct object *object, const struct elf_file *user,
                                        const char *path, const struct build_id *id);
/* A .dwo or .dwp file, at the path or beside the object. */
struct elf_file *split_debug_file_open(struct object *object, const char *path);

/* debuginfod.c */
bool debuginfod_is_wanted(void);
struct elf_file *debuginfod_fetch(const struct build_id *id, const struct loader *loader);

/* elf_symbols.c: fills an empty table. Returns whether a full symbol table was among the sources.
 */
bool elf_symbols_load(struct object *object, struct symbol_table *table);
/* plt.c: names the stubs; `table` is finished, and must be finished again. */
void plt_add_symbols(struct elf_image *image, struct symbol_table *table);

/* cfi_tables.c */
void cfi_tables_load(struct object *object);
/* The extent of the function that holds the address, as its FDE gives it. */
bool cfi_function_at(struct object *object, uint64_t address, uint64_t *start, uint64_t *end);
/* NULL where the object is not Go's. */
const struct go_table *cfi_go_table(struct object *object);
void cfi_tables_free(struct cfi_tables *tables);

/* lines.c, with the object locked. The first tries again once a debug file has been fetched. */
void lines_retry(struct object *object);
/* Asks for the lines of the kept addresses. Returns whether all are known. */
bool lines_load_kept(struct object *object);
bool lines_have_source(const struct object_lines *lines);
/* What is known stays. No job may be under way. */
void lines_close_source(struct object_lines *lines);
size_t lines_size(const struct object_lines *lines);
void lines_free(struct object_lines *lines);

#endif
