/* The words of every notice. Scripts rely on the codes, so a released one never changes. A later
 * notice replaces an earlier one of the same code. Only a cause may take untrusted text. */
#ifndef SYMTOP_NOTICE_TABLE_H
#define SYMTOP_NOTICE_TABLE_H

#include <inttypes.h>

#define NOTICE(code, cause, remedy) code, cause "\n" remedy

#include <symtop/notices/formats.h>
#include <symtop/notices/objects.h>
#include <symtop/notices/profile.h>
#include <symtop/notices/runtimes.h>

/* --- Sampling --- */

#define NOTICE_THROTTLED                                                                           \
    NOTICE("throttled",                                                                            \
           "the kernel throttled sampling %" PRIu64 " times, and samples are missing",             \
           "lower -F, or raise -c")

#endif
