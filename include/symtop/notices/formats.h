/* --- Reading and writing files --- */

#define NOTICE_RECORDER_DROPPED                                                                    \
    NOTICE("recorder-dropped",                                                                     \
           "%" PRIu64                                                                              \
           " samples are lost from the recording, as its file or pipe did not take them in time",  \
           "write to a faster disk, keep the pipe's reader going, or lower -F")

#define NOTICE_RECORDING_DAMAGED                                                                   \
    NOTICE("recording-damaged",                                                                    \
           "%.48s is damaged at byte %" PRIu64 ", and only what comes before is shown",            \
           "copy or record it again to see the rest")

#define NOTICE_RECORDING_CUT_SHORT                                                                 \
    NOTICE("recording-cut-short",                                                                  \
           "%.48s is cut short at byte %" PRIu64 ", and what it holds is shown",                   \
           "its writer may have been killed, be out of space or be still at work")

#define NOTICE_NO_SAMPLES                                                                          \
    NOTICE("no-samples", "the recording holds no samples%s",                                       \
           "record for longer, or while the target is busy")

#define CODE_CHANGED_FILES "changed-files"
#define NOTICE_CHANGED_FILES                                                                       \
    NOTICE(CODE_CHANGED_FILES, "changed or gone since the recording, and so without names: %s%s",  \
           "point --symfs at a folder with the recorded files, or open the recording where it "    \
           "was made")

#define NOTICE_OTHER_ARCHITECTURE                                                                  \
    NOTICE("other-architecture",                                                                   \
           "%.48s is from another architecture, whose stacks cannot be unwound here",              \
           "open it on such a machine to see whole stacks")

#define NOTICE_UNKNOWN_EVENT_RECORDS                                                               \
    NOTICE("unknown-event-records",                                                                \
           "%.48s has %" PRIu64 " records of no known event, which are left out",                  \
           "the file may be damaged")

#define NOTICE_UNSORTED_RECORDS                                                                    \
    NOTICE("unsorted-records",                                                                     \
           "%.48s has rounds too large to sort, so %" PRIu64                                       \
           " mappings and names came late, and some samples may be unnamed",                       \
           "record with smaller rings (-m)")

#define NOTICE_DEFERRED_CHAINS_MISSING                                                             \
    NOTICE("deferred-chains-missing",                                                              \
           "%" PRIu64                                                                              \
           " samples lack their user stack, whose deferred record was lost or never written",      \
           "record with --call-graph fp, without `defer`")

#define NOTICE_IDLE_SAMPLES                                                                        \
    NOTICE("idle-samples",                                                                         \
           "%.0f%% of %s is the idle task's, which perf records and which counts here as work",    \
           "--sort comm shows it as swapper; symtop record leaves it out")

#define NOTICE_FOLDED_NO_COUNT                                                                     \
    NOTICE("folded-no-count",                                                                      \
           "%.48s has lines that end in no count and are left out: %" PRIu64                       \
           ", the first being line %" PRIu64,                                                      \
           "a line is `thread;outermost;...;leaf COUNT`")

#define NOTICE_FOLDED_ROUNDED                                                                      \
    NOTICE("folded-rounded", "%.48s has counts with a fraction, which are rounded: %" PRIu64,      \
           "use a finer unit, or put a line with such a count first")

#define NOTICE_FOLDED_NAMES_DROPPED                                                                \
    NOTICE("folded-names-dropped",                                                                 \
           "%.48s has more names than fit in memory, so %" PRIu64 " lines are partly [evicted]",   \
           "raise --max-memory")

#define NOTICE_FOLDED_TWO_COUNTS                                                                   \
    NOTICE("folded-two-counts",                                                                    \
           "%.48s has two numbers at the end of each line, and the first is taken for part of a "  \
           "name",                                                                                 \
           "if it is a differential profile, open its two sources")

#define NOTICE_TRAILING_BYTES                                                                      \
    NOTICE("trailing-bytes",                                                                       \
           "%.48s goes on after its end, at byte %" PRIu64 ", with no recording",                  \
           "give each file with an -i of its own")

/* --- Several inputs --- */

#define NOTICE_FILES_SKIPPED                                                                       \
    NOTICE("files-skipped", "files in the folder that are not read: %zu (%s)",                     \
           "a folder gives its perf.data files or, without any, its folded stacks; add others "    \
           "with -i")

#define NOTICE_INPUTS_OVERLAP                                                                      \
    NOTICE("inputs-overlap",                                                                       \
           "some inputs cover the same target at the same time, which counts twice",               \
           "leave out copies, and dumps that --last made to overlap")

#define NOTICE_INPUTS_END_TO_END                                                                   \
    NOTICE(                                                                                        \
        "inputs-end-to-end",                                                                       \
        "some inputs have no time of day, or came out of order in a pipe, and are laid end to "    \
        "end",                                                                                     \
        "record with symtop or `perf record -k mono`, and give each file with an -i of its own")

#define NOTICE_EVENTS_APART                                                                        \
    NOTICE("events-apart", "the inputs hold different events, which are kept apart: %s",           \
           "-e picks one, as does the key e; JSON has them all")

#define NOTICE_EVENTS_LEFT_OUT                                                                     \
    NOTICE("events-left-out", "these events are left out: %s",                                     \
           "-e picks the one that diff compares; report takes up to 16, from files given with -i")

#define NOTICE_MODES_DIFFER                                                                        \
    NOTICE("modes-differ", "only one side has samples of both the kernel and user code",           \
           "compare with -K, or record both as the same user")

/* --- The daemon's store --- */

#define NOTICE_STORE_DAMAGED                                                                       \
    NOTICE("store-damaged",                                                                        \
           "files of the store that cannot be read whole, and are gaps: %zu (%s)",                 \
           "the others are not affected; if the daemon changed it, ask again")

#define NOTICE_STORE_COARSE                                                                        \
    NOTICE("store-coarse", "some of this time is kept in buckets of %s%s",                         \
           "to keep more detail, raise the daemon's --max-size")
