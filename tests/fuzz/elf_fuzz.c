/* A damaged ELF file: its symbols, lines and CFI. */
#include <symtop/memory.h>
#include <symtop/unwind.h>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BASE UINT64_C(0x10000000)
#define STACK UINT64_C(0x7ff000000)
#define PROBES 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void probe(struct frame frame)
{
    struct symbol symbol;
    struct source_place places[MAX_INLINE_DEPTH];
    object_symbol(frame.object, frame.address, &symbol);
    if (object_source_places(frame.object, frame.address, places) > MAX_INLINE_DEPTH ||
        symbol.start > frame.address)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int fd;
    if (!fd)
        fd = memfd_create("input", 0);
    if (ftruncate(fd, 0) < 0 || pwrite(fd, data, size, 0) < 0)
        abort();
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    struct address_space *space = address_space_new(store, getpid());
    struct mmap_record mmap = {
        .start = BASE, .size = 65536, .executable = true, .path = "/memfd:input"};
    struct stat status;
    fstat(fd, &status);
    mmap.inode = status.st_ino;
    address_space_add(space, &mmap, 0);

    /* The seeds' code lies around their entry point, which an ELF header has at this offset. */
    uint64_t entry = size > 25 ? data[24] + 256U * data[25] : 0, stack[PROBES];
    for (uint64_t i = 0; i < PROBES; i++)
        stack[i] = BASE + entry + 7 * (i - PROBES / 2);
    struct unwinder *unwinder = unwinder_new(store, size % 2 ? UNWIND_AUTO : UNWIND_LIBUNWIND);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < PROBES; i++)
            probe(unwind_snapshot(
                      unwinder,
                      &(struct stack_snapshot){stack[i], STACK, stack, sizeof stack, 4096, 0},
                      space, 0)
                      .frames[0]);
        object_store_settle(store);
    }
    unwinder_free(unwinder);
    address_space_free(space);
    object_store_free(store);
    return 0;
}
