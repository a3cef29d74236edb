#include "old_notices.h"

#include <symtop/memory.h>

#include <string.h>

/* Words that tell each cause from the others. They are in users' files, and so never change. */
static const struct {
    const char *words, *code;
} old_notices[] = {
    {"changed or gone since the recording", "changed-files"},
    {"time in the kernel is not sampled", "kernel-not-sampled"},
    {"of the CPU time went unsampled", "unsampled-time"},
    {"although the buffers had room", "dropped-samples"},
    {"as the buffers filled before they were read", "lost-samples"},
    {"the kernel throttled sampling", "throttled"},
    {"came online after the start", "cpu-came-online"},
    {"cannot be read, so its code has no names", "unreadable-mappings"},
    {"was lost and read again from procfs", "lost-side-band"},
    {"open files is reached", "descriptor-limit"},
    {"which is setuid, protected or another user's", "no-access"},
    {"to fit the limit on locked memory", "small-rings"},
    {"a control reply was dropped", "control-reply-dropped"},
    {"waits get their stacks from snapshots", "wait-snapshots"},
    {"the stacks of blocked threads cannot be read", "unreadable-wait-stacks"},
    {"switch records were lost", "lost-switches"},
    {"the recording holds no samples", "no-samples"},
    {"is damaged at byte", "recording-damaged"},
    {"is cut short at byte", "recording-cut-short"},
    {"is from another architecture", "other-architecture"},
    {"records of no known event", "unknown-event-records"},
    {"has rounds too large to sort", "unsorted-records"},
    {"has lines that end in no count", "folded-no-count"},
    {"has counts with a fraction", "folded-rounded"},
    {"has two numbers at the end", "folded-two-counts"},
    {"cannot sample ", "cannot-sample"},
};

const char *old_notice_code(const char *cause)
{
    for (size_t i = 0; i < COUNT_OF(old_notices); i++)
        if (strstr(cause, old_notices[i].words))
            return old_notices[i].code;
    return "";
}
