/* The kernel's copy of a stack ends at the first page that was never touched, as within a large
 * local array. Reading such a page from outside maps the shared page of zeros there, so later
 * copies pass it; the target's memory neither changes nor grows. The read may block, and so has a
 * thread. */
#ifndef LIVE_STACKS_STACK_PAGES_H
#define LIVE_STACKS_STACK_PAGES_H

#include <stdint.h>

struct stack_pages;

struct stack_pages *stack_pages_new(void);
void stack_pages_free(struct stack_pages *pages);
/* Notes that a sample's copy lacked this range. It is read if that keeps happening. */
void stack_pages_note(struct stack_pages *pages, int32_t tid, uint64_t address, uint64_t size,
                      uint64_t time);

#endif
