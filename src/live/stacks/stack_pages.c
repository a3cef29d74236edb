#include "stack_pages.h"

#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define REMEMBERED_PAGES 256
/* A stack may lose its pages again, and a read may be refused. */
#define RETRY_PAUSE NS_PER_S

struct page_request {
    int64_t tid;
    uint64_t address, size;
};

struct noted_page {
    uint64_t key, next_read;
};

struct stack_pages {
    int requests; /* a pipe to the thread; -1 until the first */
    struct noted_page noted[REMEMBERED_PAGES];
};

struct stack_pages *stack_pages_new(void)
{
    struct stack_pages *pages = mem_zalloc(1, sizeof *pages);
    pages->requests = -1;
    return pages;
}

void stack_pages_free(struct stack_pages *pages)
{
    if (pages->requests >= 0)
        close(pages->requests);
    free(pages);
}

/* It shares nothing but the pipe, so nobody need wait for it to end. */
static void *read_pages(void *argument)
{
    int requests = (int)(intptr_t)argument;
    for (struct page_request request; read(requests, &request, sizeof request) == sizeof request;) {
        char byte;
        for (uint64_t offset = 0; offset < request.size; offset += (uint64_t)getpagesize())
            if (process_vm_readv((pid_t)request.tid, &(struct iovec){&byte, 1}, 1,
                                 &(struct iovec){(void *)(request.address + offset), 1}, 1, 0) < 0)
                break;
    }
    close(requests);
    return NULL;
}

static int start_thread(void)
{
    int ends[2];
    pthread_t thread;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    if (fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0 &&
        thread_start(&thread, "stack pages", read_pages, (void *)(intptr_t)ends[0]) == 0) {
        pthread_detach(thread);
        return ends[1];
    }
    close(ends[0]);
    close(ends[1]);
    return -1;
}

void stack_pages_note(struct stack_pages *pages, int32_t tid, uint64_t address, uint64_t size,
                      uint64_t time)
{
    uint64_t within = address % (uint64_t)getpagesize();
    struct page_request request = {tid, address - within, size + within};
    uint64_t key = hash_mix(hash_mix((uint64_t)tid) ^ request.address);
    struct noted_page *noted = &pages->noted[key % REMEMBERED_PAGES];
    /* Most pages are missed once: the sample fell in the fault that brings them in. */
    if (noted->key != key) {
        *noted = (struct noted_page){key, 0};
        return;
    }
    if (time < noted->next_read)
        return;
    if (pages->requests < 0)
        pages->requests = start_thread();
    if (write(pages->requests, &request, sizeof request) > 0 || pages->requests < 0)
        noted->next_read = time + RETRY_PAUSE;
}
