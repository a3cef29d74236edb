/* The part of a query that is about threads and processes. */
#ifndef PROFILE_QUERY_THREAD_TEST_H
#define PROFILE_QUERY_THREAD_TEST_H

#include "../history/thread_list.h"

bool zoom_is_of_threads(const struct zoom *zoom);
/* `name` is one that the thread had. */
bool thread_test_passes(const struct query *query, const struct thread_list *list,
                        const struct thread_record *record, const char *name);

#endif
