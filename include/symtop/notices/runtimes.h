/* --- Script frames --- */

#define NOTICE_SCRIPT_APPROXIMATE(remedy)                                                          \
    NOTICE("script-frames-approximate", "script frames are approximate: %s", remedy)
#define NOTICE_SCRIPT_NO_PRIVILEGE                                                                 \
    NOTICE_SCRIPT_APPROXIMATE("for exact ones, run as root, or with CAP_BPF and CAP_PERFMON")
#define NOTICE_SCRIPT_NOT_BUILT                                                                    \
    NOTICE_SCRIPT_APPROXIMATE("for exact ones, run `make deps` and build symtop again")
#define NOTICE_SCRIPT_NO_LIBBPF NOTICE_SCRIPT_APPROXIMATE("for exact ones, install libbpf1")
#define NOTICE_SCRIPT_NO_KERNEL_SUPPORT                                                            \
    NOTICE_SCRIPT_APPROXIMATE("exact ones need Linux 5.6 or later with CONFIG_DEBUG_INFO_BTF")
#define NOTICE_SCRIPT_NO_BPF_WANTED NOTICE_SCRIPT_APPROXIMATE("for exact ones, leave it out")
#define NOTICE_SCRIPT_EVENT_REFUSES                                                                \
    NOTICE_SCRIPT_APPROXIMATE("for exact ones, sample a clock or a hardware event")
#define NOTICE_SCRIPT_THREADS_MISSED                                                               \
    NOTICE_SCRIPT_APPROXIMATE(                                                                     \
        "a counter that was inherited before the helper was loaded does; use --scope cpu")
#define NOTICE_SCRIPT_OVERWRITE                                                                    \
    NOTICE_SCRIPT_APPROXIMATE("for exact ones from the start, use --last in its place")

#define NOTICE_SCRIPT_REFUSED                                                                      \
    NOTICE("script-frames-refused", "no %s frames: symtop may not read the memory of process %d",  \
           "run as root or with CAP_SYS_PTRACE; where kernel.yama.ptrace_scope is 1, it is "       \
           "enough to start the program with `symtop -- COMMAND`")

#define NOTICE_SCRIPT_UNKNOWN_VERSION                                                              \
    NOTICE("script-version-unknown",                                                               \
           "no %s frames: %s is not a version or build that symtop knows",                         \
           "its native frames are shown; symtop reads %s")
