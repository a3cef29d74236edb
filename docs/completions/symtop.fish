# Completion of symtop for fish.

# Whether the options of one of the given subcommands are due.
function __symtop_in
    set -l words (commandline -opc)
    contains -- -- $words; and return 1
    contains -- "$words[2]" record report diff daemon history list; or set words[2] top
    contains -- $words[2] $argv
end

function __symtop_command
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words); or return
    set -e words[1..$dashes]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
end

function __symtop_file
    __fish_complete_path (commandline -ct | string replace -r -- '^--[a-z]+=' '')
end

function __symtop_folder
    __symtop_file | string match -er '/(?:\t|$)'
end

function __symtop_user
    __fish_complete_users
end

function __symtop_process
    ps -e -o comm=
end

function __symtop_event
    symtop list 2>/dev/null | string replace -r ' +' \t
end

function __symtop_theme
    printf '%s\n' default light high-contrast colorblind monochrome
    __symtop_file | string match -er '(?:/|\.theme)(?:\t|$)'
end

complete -c symtop -f
complete -c symtop -a '(__symtop_command)'
complete -c symtop -n '__symtop_in report diff' -a '(__symtop_file)'
set -l first 'test (count (commandline -opc)) = 1'
complete -c symtop -n $first -a top -d 'the live screen'
complete -c symtop -n $first -a record -d 'no screen; write files'
complete -c symtop -n $first -a report -d 'the screen over a recording'
complete -c symtop -n $first -a diff -d 'what changed'
complete -c symtop -n $first -a daemon -d 'always on, into a store'
complete -c symtop -n $first -a history -d 'the screen over that store'
complete -c symtop -n $first -a list -d 'the events this machine can sample'

# Written by `make option-docs`:
complete -c symtop -n '__symtop_in top record daemon' -s p -l pid -x -a '(__symtop_process)' -d "these processes, with their present and future descendants"
complete -c symtop -n '__symtop_in top record daemon' -s t -l tid -x -d "just these threads"
complete -c symtop -n '__symtop_in top record daemon' -s u -l uid -x -a '(__symtop_user)' -d "a user's processes"
complete -c symtop -n '__symtop_in top record daemon' -s a -l all-cpus -d "the whole machine"
complete -c symtop -n '__symtop_in top record daemon' -s C -l cpu -x -d "only on these CPUs, as in 0,2-3"
complete -c symtop -n '__symtop_in top record daemon' -s G -l cgroup -x -d "these cgroups and those below them"
complete -c symtop -n '__symtop_in top record daemon' -l follow -d "keep -p NAME and -G alive across restarts"
complete -c symtop -n '__symtop_in top record daemon' -l no-inherit -d "only the threads that exist at the start"
complete -c symtop -n '__symtop_in top record daemon' -l scope -x -a 'auto task thread cpu' -d "how counters are attached"
complete -c symtop -n '__symtop_in top record report diff daemon history' -s e -l event -x -a '(__symtop_event)' -d "what to sample (default: cpu-clock)"
complete -c symtop -n '__symtop_in top record daemon' -s F -l freq -x -d "samples a second (default: 999; 97 in daemon)"
complete -c symtop -n '__symtop_in top record daemon' -s c -l count -x -d "one sample in so many events"
complete -c symtop -n '__symtop_in top record daemon' -l call-graph -x -a 'dwarf fp none' -d "how stacks are taken (default: dwarf, with as much as is needed)"
complete -c symtop -n '__symtop_in top record daemon' -s g -d "take stacks, as is the default"
complete -c symtop -n '__symtop_in top record report diff daemon' -l unwinder -x -a 'auto libunwind' -d "libunwind sends every frame down the general path"
complete -c symtop -n '__symtop_in top record daemon' -l wall -d "count waiting time as well as running time"
complete -c symtop -n '__symtop_in top record daemon' -l no-bpf -d "load no BPF program; script frames are then approximate"
complete -c symtop -n '__symtop_in top record daemon' -l no-titles -d "keep no command lines, which can hold secrets"
complete -c symtop -n '__symtop_in top record daemon' -s m -l mmap-pages -x -d "ring size for each CPU and event"
complete -c symtop -n '__symtop_in top record daemon' -l threads -a 'cpu core package numa' -d "reader threads (default: as few as keep up)"
complete -c symtop -n '__symtop_in top record daemon' -l duration -x -d "stop after TIME"
complete -c symtop -n '__symtop_in top' -s D -l start-delay -x -d "start sampling after MS milliseconds; -1 starts paused"
complete -c symtop -n '__symtop_in record' -s D -l delay -x -d "start sampling after MS milliseconds; -1 starts paused"
complete -c symtop -n '__symtop_in top record' -l control -x -a 'fd: fifo:' -d "take enable, disable, snapshot, stop, ping and evlist"
complete -c symtop -n '__symtop_in top record' -l ctl-fd -x -d "take r (resume) and p (pause) from N"
complete -c symtop -n '__symtop_in top record' -l ctl-fd-ack -x -d "answer each with an a on M"
complete -c symtop -n '__symtop_in top record' -l switch-output -a 'signal' -d "write a file on SIGUSR2, by time or by size, and go on"
complete -c symtop -n '__symtop_in top record' -l switch-max-files -x -d "keep only the newest N dumps"
complete -c symtop -n '__symtop_in top record' -l last -x -d "a written file holds only the last TIME"
complete -c symtop -n '__symtop_in record' -l overwrite -d "leave samples in the kernel's rings until a dump"
complete -c symtop -n '__symtop_in top' -s d -l delay -x -d "refresh interval (default: 1)"
complete -c symtop -n '__symtop_in top report diff history' -l window -x -a 'all' -d "the table's time (default: 10s; all in report; 10m in history)"
complete -c symtop -n '__symtop_in top' -s z -l zero -d "the window is one refresh interval"
complete -c symtop -n '__symtop_in top record report diff history' -s s -l sort -x -a 'symbol dso comm pid tid cpu srcline reason cgroup user title' -d "rows by symbol dso comm pid tid cpu srcline reason cgroup user title"
complete -c symtop -n '__symtop_in top record report diff history' -s K -l hide_kernel_symbols -d "leave out samples in the kernel"
complete -c symtop -n '__symtop_in top record report diff history' -s U -l hide_user_symbols -d "leave out samples in user code"
complete -c symtop -n '__symtop_in top record report diff history' -l hide-idle -d "leave out threads that wait for work"
complete -c symtop -n '__symtop_in top record report diff history' -l comms -x -d "only threads of these names"
complete -c symtop -n '__symtop_in diff history' -s p -l pid -x -a '(__symtop_process)' -d "only these processes"
complete -c symtop -n '__symtop_in diff history' -s u -l uid -x -a '(__symtop_user)' -d "only these users' processes"
complete -c symtop -n '__symtop_in diff history' -s G -l cgroup -x -d "only these services or cgroups, and those below them"
complete -c symtop -n '__symtop_in top record report diff history' -l dsos -x -d "only samples in these libraries"
complete -c symtop -n '__symtop_in top record report diff history' -l symbols -x -d "only samples in these functions"
complete -c symtop -n '__symtop_in top record report diff history' -l filter-re -x -d "start with this filter"
complete -c symtop -n '__symtop_in top record report diff history' -l percent-limit -x -d "leave out rows below this share"
complete -c symtop -n '__symtop_in top record report diff history' -s E -l entries -x -d "at most N rows"
complete -c symtop -n '__symtop_in top record report diff history' -s n -l show-nr-samples -d "show sample counts"
complete -c symtop -n '__symtop_in top record report diff history' -l no-children -d "show self shares only"
complete -c symtop -n '__symtop_in top record report diff history' -l children -d "show total shares too, as is the default"
complete -c symtop -n '__symtop_in top record report diff history' -l inline -d "inlined functions are frames and rows of their own"
complete -c symtop -n '__symtop_in top record report diff history' -l frames -x -a 'mixed script native all' -d "which of script and native frames a stack holds"
complete -c symtop -n '__symtop_in top report diff history' -l stdio -d "print the table as plain text"
complete -c symtop -n '__symtop_in top report diff history' -l theme -x -a '(__symtop_theme)' -d "the screen's colours"
complete -c symtop -n '__symtop_in top report diff history' -l ascii -d "draw with ASCII characters only"
complete -c symtop -n '__symtop_in report diff history' -l since -x -d "leave out what came before"
complete -c symtop -n '__symtop_in report diff history' -l until -x -d "leave out what came after"
complete -c symtop -n '__symtop_in report diff history' -l at -x -d "only a --window around it (default: 1m)"
complete -c symtop -n '__symtop_in diff' -l by -x -a 'share time' -d "compare shares of the samples, or CPU time (default: share)"
complete -c symtop -n '__symtop_in diff' -l fail-above -x -d "exit with 3 if a function grew by more than this part of BEFORE"
complete -c symtop -n '__symtop_in diff daemon history' -l dir -x -a '(__symtop_folder)' -d "its folder (default: /var/lib/symtop, or $XDG_STATE_HOME/symtop)"
complete -c symtop -n '__symtop_in daemon' -l keep -x -d "drop what is older (default: 7d)"
complete -c symtop -n '__symtop_in daemon' -l max-size -x -d "coarsen, then drop, the oldest to stay below this (default: 2G)"
complete -c symtop -n '__symtop_in daemon' -l push -x -d "also send it to a Pyroscope server"
complete -c symtop -n '__symtop_in daemon' -l push-credentials -x -a '(__symtop_file)' -d "read SYMTOP_PUSH_USER, _PASSWORD, _TOKEN and _TENANT from FILE"
complete -c symtop -n '__symtop_in daemon' -l label -x -d "label what is pushed; repeatable"
complete -c symtop -n '__symtop_in top record report diff history' -s o -l output -x -a '(__symtop_file)' -d "write the whole run; repeatable; - is stdout"
complete -c symtop -n '__symtop_in top record report diff history' -l format -x -a 'txt folded json svg pprof data' -d "text, folded, json, svg, pprof or perf (default: by ending)"
complete -c symtop -n '__symtop_in top record report history' -l compression-level -d "compress recordings with zstd, at level 1 to 22 (default: 3)"
complete -c symtop -n '__symtop_in report' -s i -l input -x -a '(__symtop_file)' -d "a recording or folder (default: symtop.data); repeatable; - is stdin"
complete -c symtop -n '__symtop_in top record report diff daemon' -l symfs -x -a '(__symtop_folder)' -d "also look for binaries and debug files under DIR"
complete -c symtop -n '__symtop_in top record report diff daemon history' -l max-memory -x -d "bound on the history and its names (default: 256M)"
complete -c symtop -n '__symtop_in top record report list diff daemon history' -s h -l help -d "print this help"
complete -c symtop -n '__symtop_in top record report list diff daemon history' -s V -l version -d "print the version"
# End of what `make option-docs` writes.
