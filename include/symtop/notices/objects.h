/* The notices of objects and their files; see notice_table.h. */

#define NOTICE_FILE_NOT_ANSWERING                                                                  \
    NOTICE("file-not-answering",                                                                   \
           "the filesystem of %.120s did not answer in time, so names and "                        \
           "callers in that file are missing",                                                     \
           "check the mount; symtop tries again once it answers")

#define NOTICE_MAPS_NOT_ANSWERING                                                                  \
    NOTICE("maps-not-answering",                                                                   \
           "the mappings of process %d could not be read in time, so its code has no names",       \
           "see whether it is stuck in a filesystem; symtop tries again once it is free")

#define NOTICE_DEBUGINFOD_SILENT                                                                   \
    NOTICE("debuginfod-silent",                                                                    \
           "a debuginfod server sent nothing for %u s, so debug files are missing",                \
           "check DEBUGINFOD_URLS, or give a slow server more seconds in DEBUGINFOD_TIMEOUT")

#define NOTICE_NAMES_CUT_SHORT                                                                     \
    NOTICE("names-cut-short",                                                                      \
           "symtop was told to end while names were loading, so some are missing",                 \
           "let it finish, or see what it waits for: a debuginfod server, or a hung mount")

#define NOTICE_NO_LOADER_THREAD                                                                    \
    NOTICE("no-loader-thread", "no thread could be started to load names, so only files get them", \
           "raise the limits on processes and memory (ulimit -u -v)")

#define NOTICE_NO_DEBUGINFOD_LIBRARY                                                               \
    NOTICE("no-debuginfod-library",                                                                \
           "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 could not be loaded",                   \
           "install it: libdebuginfod1 on Debian, elfutils-debuginfod-client on Fedora")
