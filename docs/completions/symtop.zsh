#compdef symtop

_symtop_file() { _files }
_symtop_folder() { _files -/ }
_symtop_user() { _users }
_symtop_process() { _sequence compadd - ${(f)"$(ps -e -o comm=)"} }
_symtop_event() { _sequence compadd - ${${(f)"$($program list 2>/dev/null)"}%% *} }
_symtop_theme() {
    compadd default light high-contrast colorblind monochrome
    _files -g '*.theme'
}

_symtop() {
    local program=$words[1] subcommand=top dashes=$words[(i)--]
    local -a options operands
    if (( dashes < CURRENT )); then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    elif (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
        operands=('top:the live screen' 'record:no screen; write files'
                  'report:the screen over a recording' 'list:the events this machine can sample')
        _describe command operands
        return
    elif [[ $words[2] == (top|record|report|list) ]]; then
        subcommand=$words[2]
        shift words
        (( CURRENT-- ))
    fi
    [[ $subcommand == report ]] && operands=('::recording:_files')

    case $subcommand in
    # Written by `make option-docs`:
    top) options=(
        "*-p+[these processes, with their present and future descendants]:pid:_symtop_process"
        "*--pid=[these processes, with their present and future descendants]:pid:_symtop_process"
        "*-t+[just these threads]:tid: "
        "*--tid=[just these threads]:tid: "
        "*-u+[a user's processes]:uid:_symtop_user"
        "*--uid=[a user's processes]:uid:_symtop_user"
        "*-a[the whole machine]"
        "*--all-cpus[the whole machine]"
        "*-C+[only on these CPUs, as in 0,2-3]:cpu: "
        "*--cpu=[only on these CPUs, as in 0,2-3]:cpu: "
        "*-G+[a cgroup and those below it]:cgroup: "
        "*--cgroup=[a cgroup and those below it]:cgroup: "
        "*--no-inherit[only the threads that exist at the start]"
        "*--scope=[how counters are attached]:scope:(auto task thread cpu)"
        "*-e+[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*--event=[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*-F+[samples a second (default: 999)]:freq: "
        "*--freq=[samples a second (default: 999)]:freq: "
        "*-c+[one sample in so many events]:count: "
        "*--count=[one sample in so many events]:count: "
        "*--call-graph=[how stacks are taken (default: dwarf, with as much as is needed)]:call-graph:(dwarf fp none)"
        "*-g[take stacks, as is the default]"
        "*--unwinder=[libunwind sends every frame down the general path]:unwinder:(auto libunwind)"
        "*--wall[count waiting time as well as running time]"
        "*--no-bpf[load no BPF program; script frames are then approximate]"
        "*-m+[ring size for each CPU and event]:mmap-pages: "
        "*--mmap-pages=[ring size for each CPU and event]:mmap-pages: "
        "*--threads=-[reader threads (default: as few as keep up)]::threads:(cpu core package numa)"
        "*--duration=[stop after TIME]:duration: "
        "*-D+[start sampling after MS milliseconds; -1 starts paused]:start-delay: "
        "*--start-delay=[start sampling after MS milliseconds; -1 starts paused]:start-delay: "
        "*--control=[take enable, disable, snapshot, stop, ping and evlist]:control:(fd\: fifo\:)"
        "*--ctl-fd=[take r (resume) and p (pause) from N]:ctl-fd: "
        "*--ctl-fd-ack=[answer each with an a on M]:ctl-fd-ack: "
        "*--switch-output=-[write a file on SIGUSR2, by time or by size, and go on]::switch-output:(signal)"
        "*--switch-max-files=[keep only the newest N dumps]:switch-max-files: "
        "*--last=[a written file holds only the last TIME]:last: "
        "*-d+[refresh interval (default: 1)]:delay: "
        "*--delay=[refresh interval (default: 1)]:delay: "
        "*--window=[the time that the table covers (default: 10s; all in report)]:window:(all)"
        "*-z[the window is one refresh interval]"
        "*--zero[the window is one refresh interval]"
        "*-s+[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*--sort=[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*-K[leave out samples in the kernel]"
        "*--hide_kernel_symbols[leave out samples in the kernel]"
        "*-U[leave out samples in user code]"
        "*--hide_user_symbols[leave out samples in user code]"
        "*--hide-idle[leave out threads that wait for work]"
        "*--comms=[only threads of these names]:comms: "
        "*--dsos=[only samples in these libraries]:dsos: "
        "*--symbols=[only samples in these functions]:symbols: "
        "*--filter-re=[start with this filter]:filter-re: "
        "*--percent-limit=[leave out rows below this share]:percent-limit: "
        "*-E+[at most N rows]:entries: "
        "*--entries=[at most N rows]:entries: "
        "*-n[show sample counts]"
        "*--show-nr-samples[show sample counts]"
        "*--no-children[show self shares only]"
        "*--children[show total shares too, as is the default]"
        "*--inline[inlined functions are frames and rows of their own]"
        "*--frames=[which of script and native frames a stack holds]:frames:(mixed script native all)"
        "*--stdio[print the table as plain text]"
        "*--theme=[the screen's colours]:theme:_symtop_theme"
        "*--ascii[draw with ASCII characters only]"
        "*-o+[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--output=[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--format=[text, folded, json, svg, pprof or perf (default: by ending)]:format:(txt folded json svg pprof data)"
        "*--symfs=[also look for binaries and debug files under DIR]:symfs:_symtop_folder"
        "*--max-memory=[bound on the history and its names (default: 256M)]:max-memory: "
        "*-h[print this help]"
        "*--help[print this help]"
        "*-V[print the version]"
        "*--version[print the version]"
    ) ;;
    record) options=(
        "*-p+[these processes, with their present and future descendants]:pid:_symtop_process"
        "*--pid=[these processes, with their present and future descendants]:pid:_symtop_process"
        "*-t+[just these threads]:tid: "
        "*--tid=[just these threads]:tid: "
        "*-u+[a user's processes]:uid:_symtop_user"
        "*--uid=[a user's processes]:uid:_symtop_user"
        "*-a[the whole machine]"
        "*--all-cpus[the whole machine]"
        "*-C+[only on these CPUs, as in 0,2-3]:cpu: "
        "*--cpu=[only on these CPUs, as in 0,2-3]:cpu: "
        "*-G+[a cgroup and those below it]:cgroup: "
        "*--cgroup=[a cgroup and those below it]:cgroup: "
        "*--no-inherit[only the threads that exist at the start]"
        "*--scope=[how counters are attached]:scope:(auto task thread cpu)"
        "*-e+[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*--event=[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*-F+[samples a second (default: 999)]:freq: "
        "*--freq=[samples a second (default: 999)]:freq: "
        "*-c+[one sample in so many events]:count: "
        "*--count=[one sample in so many events]:count: "
        "*--call-graph=[how stacks are taken (default: dwarf, with as much as is needed)]:call-graph:(dwarf fp none)"
        "*-g[take stacks, as is the default]"
        "*--unwinder=[libunwind sends every frame down the general path]:unwinder:(auto libunwind)"
        "*--wall[count waiting time as well as running time]"
        "*--no-bpf[load no BPF program; script frames are then approximate]"
        "*-m+[ring size for each CPU and event]:mmap-pages: "
        "*--mmap-pages=[ring size for each CPU and event]:mmap-pages: "
        "*--threads=-[reader threads (default: as few as keep up)]::threads:(cpu core package numa)"
        "*--duration=[stop after TIME]:duration: "
        "*-D+[start sampling after MS milliseconds; -1 starts paused]:delay: "
        "*--delay=[start sampling after MS milliseconds; -1 starts paused]:delay: "
        "*--control=[take enable, disable, snapshot, stop, ping and evlist]:control:(fd\: fifo\:)"
        "*--ctl-fd=[take r (resume) and p (pause) from N]:ctl-fd: "
        "*--ctl-fd-ack=[answer each with an a on M]:ctl-fd-ack: "
        "*--switch-output=-[write a file on SIGUSR2, by time or by size, and go on]::switch-output:(signal)"
        "*--switch-max-files=[keep only the newest N dumps]:switch-max-files: "
        "*--last=[a written file holds only the last TIME]:last: "
        "*--overwrite[leave samples in the kernel's rings until a dump]"
        "*-s+[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*--sort=[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*-K[leave out samples in the kernel]"
        "*--hide_kernel_symbols[leave out samples in the kernel]"
        "*-U[leave out samples in user code]"
        "*--hide_user_symbols[leave out samples in user code]"
        "*--hide-idle[leave out threads that wait for work]"
        "*--comms=[only threads of these names]:comms: "
        "*--dsos=[only samples in these libraries]:dsos: "
        "*--symbols=[only samples in these functions]:symbols: "
        "*--filter-re=[start with this filter]:filter-re: "
        "*--percent-limit=[leave out rows below this share]:percent-limit: "
        "*-E+[at most N rows]:entries: "
        "*--entries=[at most N rows]:entries: "
        "*-n[show sample counts]"
        "*--show-nr-samples[show sample counts]"
        "*--no-children[show self shares only]"
        "*--children[show total shares too, as is the default]"
        "*--inline[inlined functions are frames and rows of their own]"
        "*--frames=[which of script and native frames a stack holds]:frames:(mixed script native all)"
        "*-o+[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--output=[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--format=[text, folded, json, svg, pprof or perf (default: by ending)]:format:(txt folded json svg pprof data)"
        "*--symfs=[also look for binaries and debug files under DIR]:symfs:_symtop_folder"
        "*--max-memory=[bound on the history and its names (default: 256M)]:max-memory: "
        "*-h[print this help]"
        "*--help[print this help]"
        "*-V[print the version]"
        "*--version[print the version]"
    ) ;;
    report) options=(
        "*-e+[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*--event=[what to sample (default: cpu-clock)]:event:_symtop_event"
        "*--unwinder=[libunwind sends every frame down the general path]:unwinder:(auto libunwind)"
        "*--window=[the time that the table covers (default: 10s; all in report)]:window:(all)"
        "*-s+[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*--sort=[what a row is: symbol, dso, comm, pid, tid, cpu, srcline, reason]:sort:(symbol dso comm pid tid cpu srcline reason)"
        "*-K[leave out samples in the kernel]"
        "*--hide_kernel_symbols[leave out samples in the kernel]"
        "*-U[leave out samples in user code]"
        "*--hide_user_symbols[leave out samples in user code]"
        "*--hide-idle[leave out threads that wait for work]"
        "*--comms=[only threads of these names]:comms: "
        "*--dsos=[only samples in these libraries]:dsos: "
        "*--symbols=[only samples in these functions]:symbols: "
        "*--filter-re=[start with this filter]:filter-re: "
        "*--percent-limit=[leave out rows below this share]:percent-limit: "
        "*-E+[at most N rows]:entries: "
        "*--entries=[at most N rows]:entries: "
        "*-n[show sample counts]"
        "*--show-nr-samples[show sample counts]"
        "*--no-children[show self shares only]"
        "*--children[show total shares too, as is the default]"
        "*--inline[inlined functions are frames and rows of their own]"
        "*--frames=[which of script and native frames a stack holds]:frames:(mixed script native all)"
        "*--stdio[print the table as plain text]"
        "*--theme=[the screen's colours]:theme:_symtop_theme"
        "*--ascii[draw with ASCII characters only]"
        "*-o+[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--output=[write the whole run; repeatable; - is stdout]:output:_symtop_file"
        "*--format=[text, folded, json, svg, pprof or perf (default: by ending)]:format:(txt folded json svg pprof data)"
        "*-i+[the recording to read (default: symtop.data); - is stdin]:input:_symtop_file"
        "*--input=[the recording to read (default: symtop.data); - is stdin]:input:_symtop_file"
        "*--symfs=[also look for binaries and debug files under DIR]:symfs:_symtop_folder"
        "*--max-memory=[bound on the history and its names (default: 256M)]:max-memory: "
        "*-h[print this help]"
        "*--help[print this help]"
        "*-V[print the version]"
        "*--version[print the version]"
    ) ;;
    list) options=(
        "*-h[print this help]"
        "*--help[print this help]"
        "*-V[print the version]"
        "*--version[print the version]"
    ) ;;
    # End of what `make option-docs` writes.
    esac
    _arguments -s $options $operands
}

_symtop "$@"
