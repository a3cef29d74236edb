/* An object is one body of code: an ELF file, the vDSO, the kernel or a process's JIT output.
 *
 * Three kinds of address must be told apart: the runtime address in a process, the file offset, and
 * the ELF address that symbols and CFI use. A frame holds the ELF address (for the kernel and JIT
 * code, the runtime one), so that all processes that map a file share their frames.
 *
 * An object has two counts. While it is *used*, it keeps its file and tables. While it is only
 * *referenced*, it keeps its struct and the names of the addresses given to object_keep_name(); its
 * code and lines stay readable only as long as its file is not deleted. With neither, it is freed.
 * The strings that it hands out last as long as it does. Freeing the store frees every object.
 *
 * Every function is thread-safe. Symbols and lines load on the store's own threads: a look-up never
 * waits, but answers with what is known and asks for the rest. The store's generation then tells
 * that it is worth asking again. Strings are untrusted. */
#ifndef SYMTOP_OBJECTS_H
#define SYMTOP_OBJECTS_H

#include <symtop/notice.h>
#include <symtop/stack_cut.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object;
struct object_store;

enum object_kind {
    OBJECT_ELF,     /* a file or the vDSO, even one that could not be opened */
    OBJECT_KERNEL,  /* with its modules and BPF programs */
    OBJECT_JIT,     /* a process's anonymous code */
    OBJECT_UNKNOWN, /* addresses in no mapping */
    OBJECT_SCRIPT,  /* one function of a script; a frame's address is the line, or 0 */
};

struct frame {
    struct object *object;
    /* For a caller, the return address minus one, which lies in the call. */
    uint64_t address;
};

/* --- The store --- */

struct object_store_options {
    const char *symfs; /* or NULL */
    /* The objects are a recording's: no process is there to ask, and the kernel may be another. */
    bool recorded;
    bool may_use_bpf;
    /* Where its names are slow to read, the kernel is one unnamed function until they are wanted.
     */
    bool puts_off_kernel_names;
};

/* An executable mapping, as the kernel or procfs describes it. */
struct object_source {
    int32_t pid;
    uint64_t start, end, file_offset;
    const char *path; /* also "[vdso]", "//anon", "" and the like */
    uint32_t major, minor;
    uint64_t inode, inode_generation; /* 0 where unknown */
    const uint8_t *build_id;
    size_t build_id_size; /* 0 where unknown */
    bool is_data;         /* not executable after all; see object_is_remapped_at() */
    /* A recording stores the file's names, and so knows the bias even without the file. */
    bool has_stored_names;
    uint64_t stored_bias;
};

/* With its path and build id, in one block to be freed. */
struct object_source *object_source_copy(const struct object_source *source);

struct object_store *object_store_new(const struct object_store_options *options);
void object_store_free(struct object_store *store);
bool object_store_is_recorded(const struct object_store *store);

/* Each function that finds or makes an object returns it with a use taken. The kernel and the
 * unknown object last as long as the store, and need none. */

/* Finds or makes the mapping's object, holding on to its file, which may be gone later. Quick
 * enough for a round. Never NULL. `*bias` is the runtime address minus the frame address. */
struct object *object_store_open(struct object_store *store, const struct object_source *source,
                                 uint64_t *bias);
/* The same, but NULL for anonymous code, which then costs no object until it is seen to run. */
struct object *object_store_open_file(struct object_store *store,
                                      const struct object_source *source, uint64_t *bias);
/* The anonymous code of one process image. Without a map of its own, the process takes its names
 * from the ancestor that mapped the code. A recording has one such object for each pid. */
struct object *object_store_jit(struct object_store *store, int32_t pid, int32_t mapped_by);
/* A runtime announces its jitdump file, which names its code, by mapping it. */
bool object_source_is_jitdump(const struct object_source *source);
void object_add_jitdump(struct object *object, const struct object_source *source);
/* Whether a perf map or a jitdump file names the code, or will. Until the store has looked, the
 * answer is no, unless the call `may_block`. */
bool object_has_jit_map(struct object *object, int32_t pid, bool may_block);
struct object *object_store_kernel(struct object_store *store);
struct object *object_store_unknown(struct object_store *store);

enum script_runtime {
    SCRIPT_PYTHON,
    SCRIPT_PHP,
    SCRIPT_RUBY,
    SCRIPT_JAVA,
    SCRIPT_JS,
    SCRIPT_RUNTIME_COUNT,
};

/* In a script frame's address, above the line: the function was inlined into its caller. */
#define SCRIPT_INLINED (UINT64_C(1) << 23)

static inline uint64_t script_line(uint64_t address)
{
    return address & ~SCRIPT_INLINED;
}

struct script_function {
    /* These three identify it. */
    enum script_runtime runtime;
    const char *name; /* qualified: "Cart.total"; Java's goes on to "(int, long)" */
    const char *file; /* less its import root: "shop/cart.py"; NULL or "" for none */
    /* Where the source is, as the process sees it. The first path stays. */
    const char *path; /* NULL or "" where unknown */
    int32_t pid;      /* 0 in a recording */
};

/* The same object for the same function, in whichever process. The strings are copied. */
struct object *object_store_script(struct object_store *store,
                                   const struct script_function *function);
/* Returns false for an object of another kind. No string is NULL. */
bool object_script_function(const struct object *object, struct script_function *function);

/* An object that has names and no code, for stacks that arrive as text. */
struct object *object_store_new_named(struct object_store *store, enum object_kind kind,
                                      const char *name);
/* Names a range of such an object, or of a recording's kernel or JIT code, which then has no other
 * names. Where ranges overlap, the later wins. "" is a function without a name. */
void object_add_symbol(struct object *object, uint64_t start, uint64_t size, const char *name);
/* The same for a function of a kernel module; `module` may be NULL. */
void object_add_module_symbol(struct object *object, uint64_t start, uint64_t size,
                              const char *name, const char *module);

/* Names a function of a recording's file, whether or not the file is here. "" gives only the extent
 * of one without a symbol. A stored name outranks the file's. */
void object_add_stored_symbol(struct object *object, uint64_t start, uint64_t size,
                              const char *name);

/* Which kernel it is, and where it lay. */
struct kernel_identity {
    uint8_t build_id[20];
    size_t build_id_size; /* 0 where unknown */
    char symbol[32];      /* such as "_text" */
    uint64_t address;     /* of that symbol; 0 where it is hidden */
    bool names_follow;    /* the recording has the names that it needs, so none are looked up */
};

void kernel_identity_of_host(struct kernel_identity *identity);
/* What was set, or for a live store the host's. */
void object_store_get_kernel(struct object_store *store, struct kernel_identity *identity);
/* A recording's kernel is named from the running one only if this shows them to be the same. A
 * kernel that differs from the one set before becomes a new object. */
void object_store_set_kernel(struct object_store *store, const struct kernel_identity *identity);

void object_store_want_kernel_names(struct object_store *store);
/* From now on, the lines of kept addresses are read before their file is let go. */
void object_store_want_lines(struct object_store *store);

/* Grows whenever any object's names change. Lines never do: only -EAGAIN is worth asking again. */
uint64_t object_store_generation(const struct object_store *store);
/* `changed` is called, on a loading thread, after each such change and when lines arrive. */
void object_store_on_change(struct object_store *store, void (*changed)(void *), void *context);
/* Asks for a look at sources that grow, such as JIT maps. Call it before a refresh. */
void object_store_poll(struct object_store *store);
/* Polls, and waits until everything asked for so far has loaded. */
void object_store_settle(struct object_store *store);

/* From now on nothing waits for a file or a server: settling and freeing return promptly, with
 * names missing. Any thread may call it. */
void object_store_stop_waiting(struct object_store *store);
/* `raise` is called on any thread, perhaps within a round, and must not call the store. */
void object_store_on_notice(struct object_store *store,
                            void (*raise)(void *context, const struct notice *notice),
                            void *context);

void object_store_raise(struct object_store *store, struct notice notice);
/* Counts the mapped files that were gone when sought, or were deleted within seconds. While it
 * grows, records of mappings should be read without delay. */
uint64_t object_store_short_lived_files(const struct object_store *store);

/* Grows when something that hung has answered, and object_reopen() is worth calling. */
uint64_t object_store_recoveries(const struct object_store *store);

/* The bytes that grow with time: unused objects, scripts' functions, and kept and added names. */
size_t object_store_memory(const struct object_store *store);
/* Above `bytes`, the store drops the tables that it caches for unused objects. The rest goes only
 * with the last reference to each object. */
void object_store_set_budget(struct object_store *store, size_t bytes);
/* Whether names alone exceed the budget, so that a reader of text should add no more. */
bool object_store_is_full(const struct object_store *store);

/* The bytes, ever, of objects that have departed: deleted files, and dead processes' JIT code. */
uint64_t object_store_departed_bytes(const struct object_store *store);
/* Moves a named frame of a departed object to one that all such share, "[deleted]" or "[jit]", so
 * that its own can be freed. Only the name stays. Returns whether it did, and then takes a use. */
bool frame_merge_departed(struct frame *frame);

/* --- One object --- */

/* To take either count, the caller must hold one already, or be borrowing one, as from a mapping
 * under the thread map's lock. Each is one atomic operation. All accept NULL. */
void object_use(struct object *object);
void object_unuse(struct object *object);
void object_ref(struct object *object);
void object_unref(struct object *object);
/* The address will still be named once the object's tables are gone. Call it during a use. */
void object_keep_name(struct object *object, uint64_t address);

/* Counted from 0 within the store and never reused, so it is safe as a key that outlives the
 * object. It grows to all 32 bits, and is no index for an array. */
uint32_t object_id(const struct object *object);
enum object_kind object_kind(const struct object *object);
const char *object_name(const struct object *object); /* "libz.so.1", "[kernel]" */
const char *object_path(const struct object *object);
uint64_t object_generation(const struct object *object);
/* Returns the size, 0 for none. */
size_t object_build_id(const struct object *object, const uint8_t **build_id);

/* Fills in the path, build id, device, inode and generation by which object_store_open() will know
 * the file again. For a file without a build id, the generation is a checksum of its contents. */
void object_identity(const struct object *object, struct object_source *source);

/* Whether the file or kernel that is here now is not the one that ran, or is gone, and a recording
 * does not make up for it. */
bool object_is_stale(struct object *object);

/* Whether it is an ELF object whose file could not be read. */
bool object_lacks_file(struct object *object);

/* Whether it is an ELF object with a file or stored names, whose frames hold ELF addresses. */
bool object_has_elf_addresses(const struct object *object);

/* For a mapping whose file did not answer in time: has it sought again, and does not wait. Once it
 * is found, returns the object to take this one's place, with a use taken and `*bias` changed. */
struct object *object_reopen(struct object *object, int32_t pid, uint64_t start, uint64_t end,
                             uint64_t *bias);

struct object_segment {
    uint64_t address, size, file_offset;
};

/* The executable segment of an ELF object that holds a frame's address. */
bool object_segment_at(struct object *object, uint64_t address, struct object_segment *segment);

/* Whether anonymous code is really this object's text, copied in place onto huge pages. `bias` is
 * that of a mapping of the object which the code replaces or adjoins. */
bool object_is_remapped_at(struct object *object, uint64_t bias,
                           const struct object_source *anonymous);

/* What a runtime's reader needs of an ELF object. These read a few bytes of the file each time,
 * and load no table. Addresses are ELF addresses. */

struct object_export {
    uint64_t address, size; /* for a thread-local variable, its offset in the TLS segment */
    bool is_thread_local;
};

/* Finds a dynamic symbol that the object defines. */
bool object_find_export(struct object *object, const char *name, struct object_export *found);
/* The GOT slot through which a library finds its own variable, or 0. A program that uses the
 * variable can have a copy of it, and then that is the one in use. */
uint64_t object_export_slot(struct object *object, const char *name);
/* Returns false, and gives "", where it has none. */
bool object_soname(struct object *object, char *name, size_t size);

struct object_extent {
    uint64_t address, file_size, memory_size, alignment;
};

/* From the first writable segment to the end of the last, .bss included. */
bool object_data_extent(struct object *object, struct object_extent *extent);
bool object_tls_extent(struct object *object, struct object_extent *extent);
/* Whether it is a program, not a library. */
bool object_is_program(struct object *object);

struct symbol {
    /* `start` identifies the function within its object. size is 0 where the extent is unknown. */
    uint64_t start, size;
    /* NULL without a symbol: the function is then shown as "libz.so.1+0x57e0", from `start`.
     * Where addresses would tell nothing, as in JIT code without a map, `start` is 0 for all. */
    const char *name;       /* demangled, in full */
    const char *short_name; /* for tables */
    const char *module;     /* "[ext4]" for a kernel module; else the object's name */
    bool loading;           /* the answer is provisional */
};

void object_symbol(struct object *object, uint64_t address, struct symbol *symbol);

/* Why some of the object's functions have no name, or no lines, and what to do about it. */
struct advice object_name_advice(struct object *object);
/* For an object that has only added names. The first stays, and is copied. */
void object_set_name_advice(struct object *object, struct advice advice);
struct advice object_line_advice(struct object *object);

struct source_place {
    const char *function, *short_function; /* of an inlined function; NULL for the outermost */
    const char *file;                      /* NULL where unknown */
    uint32_t line;
};

#define MAX_INLINE_DEPTH 32

/* The source of an address, innermost inlined function first; the last place lies in the function
 * that holds the code. Returns the count, 0 where there are no lines, or -EAGAIN while loading. */
int object_source_places(struct object *object, uint64_t address,
                         struct source_place places[MAX_INLINE_DEPTH]);

/* The same as a recording stored them. The strings are copied. */
void object_add_stored_places(struct object *object, uint64_t address,
                              const struct source_place *places, int count);

/* The ELF e_machine of its code; EM_NONE where the code cannot be read. */
uint16_t object_machine(struct object *object);
/* Copies instructions, or initialized data. Returns the number of bytes, 0 where there are none to
 * be had. */
size_t object_read_code(struct object *object, uint64_t address, void *into, size_t size);
/* Opens a source file that the object names, if it is a regular file that is safe to show.
 * Returns a descriptor or a negative errno. */
int object_open_source(struct object *object, const char *path);

#endif
