#include "process_memory.h"

#include <symtop/map.h>
#include <symtop/memory.h>
#include <symtop/small_file.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCK_SIZE 4096
#define BLOCK_COUNT 64
/* How far into glibc's struct for a thread its list of robust mutexes may lie. */
#define MAX_ROBUST_LIST_OFFSET 2048

struct block {
    uint64_t address, opening;
    int result;
    uint8_t bytes[BLOCK_SIZE];
};

struct process_memory {
    struct remote remote;
    int32_t pid, tid;
    int failure;
    uint64_t opening; /* counts the calls of process_memory_open() */
    atomic_bool is_abandoned;
    struct block blocks[BLOCK_COUNT];
};

static int read_block(struct process_memory *memory, struct block *block)
{
    struct iovec local = {block->bytes, BLOCK_SIZE};
    struct iovec remote = {(void *)(uintptr_t)block->address, BLOCK_SIZE};
    /* Either the sampled thread or the main one may have ended before the rest. */
    ssize_t size = process_vm_readv(memory->tid, &local, 1, &remote, 1, 0);
    if (size < 0 && errno == ESRCH && memory->tid != memory->pid)
        size = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
    if (memory->is_abandoned)
        pthread_exit(NULL);
    if (size < 0 && errno != EFAULT && errno != ENOMEM)
        memory->failure = errno == ESRCH ? -ESRCH : -EPERM;
    return size == BLOCK_SIZE ? 0 : -EFAULT;
}

static int read_process(struct remote *remote, void *into, uint64_t address, size_t size)
{
    struct process_memory *memory = (struct process_memory *)remote;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_SIZE;
        uint64_t start = address + done - offset;
        struct block *block = &memory->blocks[hash_mix(start) % BLOCK_COUNT];
        if (block->address != start || block->opening != memory->opening) {
            block->address = start;
            block->opening = memory->opening;
            block->result = memory->failure ? memory->failure : read_block(memory, block);
        }
        if (block->result)
            return block->result;
        size_t part = MIN(size - done, BLOCK_SIZE - offset);
        memcpy((uint8_t *)into + done, block->bytes + offset, part);
        done += part;
    }
    return 0;
}

struct process_memory *process_memory_new(void)
{
    struct process_memory *memory = mem_zalloc(1, sizeof *memory);
    memory->remote.read = read_process;
    return memory;
}

void process_memory_free(struct process_memory *memory)
{
    free(memory);
}

struct remote *process_memory_open(struct process_memory *memory, int32_t pid, int32_t tid)
{
    memory->pid = pid;
    memory->tid = tid;
    memory->failure = 0;
    memory->opening++;
    return &memory->remote;
}

int process_memory_failure(const struct process_memory *memory)
{
    return memory->failure;
}

void process_memory_abandon(struct process_memory *memory)
{
    memory->is_abandoned = true;
}

/* Only ptrace gives the register, and that would stop the thread. But glibc tells the kernel of a
 * list within the thread's struct, whose first and third words on x86-64 point to itself. */
uint64_t process_thread_pointer(struct remote *memory, int32_t tid)
{
    uint64_t list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) < 0 || list < MAX_ROBUST_LIST_OFFSET)
        return 0;
#ifdef __x86_64__
    for (uint64_t address = list; address > list - MAX_ROBUST_LIST_OFFSET; address -= 8)
        if (remote_word(memory, address) == address && remote_word(memory, address + 16) == address)
            return address;
    return 0;
#else
    (void)memory;
    return list;
#endif
}

bool process_image_key(int32_t pid, struct image_key *key, int32_t *parent)
{
    enum {
        PARENT = 4,
        START_CODE = 26,
        END_CODE = 27,
        START_STACK = 28,
        START_BRK = 47
    };
    char text[2048];
    uint64_t fields[START_BRK + 1] = {0};
    char *at =
        small_file_read(text, sizeof text, "/proc/%d/stat", pid) > 0 ? strrchr(text, ')') : NULL;
    for (size_t i = 3; at && i < COUNT_OF(fields) && (at = strchr(at, ' ')); i++)
        fields[i] = strtoull(++at, NULL, 10);
    *key = (struct image_key){fields[START_CODE], fields[END_CODE], fields[START_STACK],
                              fields[START_BRK]};
    if (parent)
        *parent = (int32_t)fields[PARENT];
    return key->start_stack && key->start_brk;
}
