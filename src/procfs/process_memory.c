#include <symtop/process_memory.h>

#include <symtop/bounded_call.h>
#include <symtop/map.h>
#include <symtop/memory.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCK_SIZE 1024
#define BLOCK_COUNT 512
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

struct single_read {
    int32_t pid;
    uint64_t address;
    size_t size;
    bool is_whole;
    uint8_t bytes[];
};

static ssize_t copy_from(int32_t tid, void *into, uint64_t address, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0);
}

static void run_single_read(void *argument)
{
    struct single_read *call = argument;
    call->is_whole =
        copy_from(call->pid, call->bytes, call->address, call->size) == (ssize_t)call->size;
}

bool process_memory_read_once(int32_t pid, uint64_t address, void *into, size_t size)
{
    static const struct bounded_work work = {run_single_read, free};
    struct single_read *call = mem_zalloc(1, sizeof *call + size);
    *call = (struct single_read){pid, address, size, false};
    if (!bounded_call(&work, call, (uint32_t)pid))
        return false;
    bool is_whole = call->is_whole;
    if (is_whole)
        memcpy(into, call->bytes, size);
    free(call);
    return is_whole;
}

static int read_block(struct process_memory *memory, struct block *block)
{
    /* Either the sampled thread or the main one may have ended before the rest. */
    ssize_t size = copy_from(memory->tid, block->bytes, block->address, BLOCK_SIZE);
    if (size < 0 && errno == ESRCH && memory->tid != memory->pid)
        size = copy_from(memory->pid, block->bytes, block->address, BLOCK_SIZE);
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
