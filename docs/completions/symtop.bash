# Completion of symtop for bash, with the bash-completion package.
# shellcheck shell=bash disable=SC2207

# Fills the caller's `options`: whether each takes a value, and what to offer for it.
_symtop_options() {
    case $1 in
    # Written by `make option-docs`:
    top) options=(
        [-p]='value @process' [--pid]='value @process'
        [-t]='value' [--tid]='value'
        [-u]='value @user' [--uid]='value @user'
        [-a]='none' [--all-cpus]='none'
        [-C]='value' [--cpu]='value'
        [-G]='value' [--cgroup]='value'
        [--follow]='none'
        [--no-inherit]='none'
        [--scope]='value auto task thread cpu'
        [-e]='value @event' [--event]='value @event'
        [-F]='value' [--freq]='value'
        [-c]='value' [--count]='value'
        [--call-graph]='value dwarf fp none'
        [-g]='none'
        [--unwinder]='value auto libunwind'
        [--wall]='none'
        [--no-bpf]='none'
        [--no-titles]='none'
        [-m]='value' [--mmap-pages]='value'
        [--threads]='optional cpu core package numa'
        [--duration]='value'
        [-D]='value' [--start-delay]='value'
        [--control]='value fd: fifo:'
        [--ctl-fd]='value'
        [--ctl-fd-ack]='value'
        [--switch-output]='optional signal'
        [--switch-max-files]='value'
        [--last]='value'
        [-d]='value' [--delay]='value'
        [--window]='value all'
        [-z]='none' [--zero]='none'
        [-s]='value symbol dso comm pid tid cpu srcline reason cgroup user title' [--sort]='value symbol dso comm pid tid cpu srcline reason cgroup user title'
        [-K]='none' [--hide_kernel_symbols]='none'
        [-U]='none' [--hide_user_symbols]='none'
        [--hide-idle]='none'
        [--comms]='value'
        [--dsos]='value'
        [--symbols]='value'
        [--filter-re]='value'
        [--percent-limit]='value'
        [-E]='value' [--entries]='value'
        [-n]='none' [--show-nr-samples]='none'
        [--no-children]='none'
        [--children]='none'
        [--inline]='none'
        [--frames]='value mixed script native all'
        [--stdio]='none'
        [--theme]='value @theme'
        [--ascii]='none'
        [-o]='value @file' [--output]='value @file'
        [--format]='value txt folded json svg pprof data'
        [--compression-level]='optional'
        [--symfs]='value @folder'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    record) options=(
        [-p]='value @process' [--pid]='value @process'
        [-t]='value' [--tid]='value'
        [-u]='value @user' [--uid]='value @user'
        [-a]='none' [--all-cpus]='none'
        [-C]='value' [--cpu]='value'
        [-G]='value' [--cgroup]='value'
        [--follow]='none'
        [--no-inherit]='none'
        [--scope]='value auto task thread cpu'
        [-e]='value @event' [--event]='value @event'
        [-F]='value' [--freq]='value'
        [-c]='value' [--count]='value'
        [--call-graph]='value dwarf fp none'
        [-g]='none'
        [--unwinder]='value auto libunwind'
        [--wall]='none'
        [--no-bpf]='none'
        [--no-titles]='none'
        [-m]='value' [--mmap-pages]='value'
        [--threads]='optional cpu core package numa'
        [--duration]='value'
        [-D]='value' [--delay]='value'
        [--control]='value fd: fifo:'
        [--ctl-fd]='value'
        [--ctl-fd-ack]='value'
        [--switch-output]='optional signal'
        [--switch-max-files]='value'
        [--last]='value'
        [--overwrite]='none'
        [-s]='value symbol dso comm pid tid cpu srcline reason cgroup user title' [--sort]='value symbol dso comm pid tid cpu srcline reason cgroup user title'
        [-K]='none' [--hide_kernel_symbols]='none'
        [-U]='none' [--hide_user_symbols]='none'
        [--hide-idle]='none'
        [--comms]='value'
        [--dsos]='value'
        [--symbols]='value'
        [--filter-re]='value'
        [--percent-limit]='value'
        [-E]='value' [--entries]='value'
        [-n]='none' [--show-nr-samples]='none'
        [--no-children]='none'
        [--children]='none'
        [--inline]='none'
        [--frames]='value mixed script native all'
        [-o]='value @file' [--output]='value @file'
        [--format]='value txt folded json svg pprof data'
        [--compression-level]='optional'
        [--symfs]='value @folder'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    report) options=(
        [-e]='value @event' [--event]='value @event'
        [--unwinder]='value auto libunwind'
        [--window]='value all'
        [-s]='value symbol dso comm pid tid cpu srcline reason cgroup user title' [--sort]='value symbol dso comm pid tid cpu srcline reason cgroup user title'
        [-K]='none' [--hide_kernel_symbols]='none'
        [-U]='none' [--hide_user_symbols]='none'
        [--hide-idle]='none'
        [--comms]='value'
        [--dsos]='value'
        [--symbols]='value'
        [--filter-re]='value'
        [--percent-limit]='value'
        [-E]='value' [--entries]='value'
        [-n]='none' [--show-nr-samples]='none'
        [--no-children]='none'
        [--children]='none'
        [--inline]='none'
        [--frames]='value mixed script native all'
        [--stdio]='none'
        [--theme]='value @theme'
        [--ascii]='none'
        [--since]='value'
        [--until]='value'
        [--at]='value'
        [-o]='value @file' [--output]='value @file'
        [--format]='value txt folded json svg pprof data'
        [--compression-level]='optional'
        [-i]='value @file' [--input]='value @file'
        [--symfs]='value @folder'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    diff) options=(
        [-e]='value @event' [--event]='value @event'
        [--unwinder]='value auto libunwind'
        [--window]='value all'
        [-s]='value symbol dso comm pid tid cpu srcline reason cgroup user title' [--sort]='value symbol dso comm pid tid cpu srcline reason cgroup user title'
        [-K]='none' [--hide_kernel_symbols]='none'
        [-U]='none' [--hide_user_symbols]='none'
        [--hide-idle]='none'
        [--comms]='value'
        [-p]='value @process' [--pid]='value @process'
        [-u]='value @user' [--uid]='value @user'
        [-G]='value' [--cgroup]='value'
        [--dsos]='value'
        [--symbols]='value'
        [--filter-re]='value'
        [--percent-limit]='value'
        [-E]='value' [--entries]='value'
        [-n]='none' [--show-nr-samples]='none'
        [--no-children]='none'
        [--children]='none'
        [--inline]='none'
        [--frames]='value mixed script native all'
        [--stdio]='none'
        [--theme]='value @theme'
        [--ascii]='none'
        [--since]='value'
        [--until]='value'
        [--at]='value'
        [--by]='value share time'
        [--fail-above]='value'
        [--dir]='value @folder'
        [-o]='value @file' [--output]='value @file'
        [--format]='value txt folded json svg pprof data'
        [--symfs]='value @folder'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    daemon) options=(
        [-p]='value @process' [--pid]='value @process'
        [-t]='value' [--tid]='value'
        [-u]='value @user' [--uid]='value @user'
        [-a]='none' [--all-cpus]='none'
        [-C]='value' [--cpu]='value'
        [-G]='value' [--cgroup]='value'
        [--follow]='none'
        [--no-inherit]='none'
        [--scope]='value auto task thread cpu'
        [-e]='value @event' [--event]='value @event'
        [-F]='value' [--freq]='value'
        [-c]='value' [--count]='value'
        [--call-graph]='value dwarf fp none'
        [-g]='none'
        [--unwinder]='value auto libunwind'
        [--wall]='none'
        [--no-bpf]='none'
        [--no-titles]='none'
        [-m]='value' [--mmap-pages]='value'
        [--threads]='optional cpu core package numa'
        [--duration]='value'
        [--dir]='value @folder'
        [--keep]='value'
        [--max-size]='value'
        [--push]='value'
        [--push-credentials]='value @file'
        [--label]='value'
        [--symfs]='value @folder'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    history) options=(
        [-e]='value @event' [--event]='value @event'
        [--window]='value all'
        [-s]='value symbol dso comm pid tid cpu srcline reason cgroup user title' [--sort]='value symbol dso comm pid tid cpu srcline reason cgroup user title'
        [-K]='none' [--hide_kernel_symbols]='none'
        [-U]='none' [--hide_user_symbols]='none'
        [--hide-idle]='none'
        [--comms]='value'
        [-p]='value @process' [--pid]='value @process'
        [-u]='value @user' [--uid]='value @user'
        [-G]='value' [--cgroup]='value'
        [--dsos]='value'
        [--symbols]='value'
        [--filter-re]='value'
        [--percent-limit]='value'
        [-E]='value' [--entries]='value'
        [-n]='none' [--show-nr-samples]='none'
        [--no-children]='none'
        [--children]='none'
        [--inline]='none'
        [--frames]='value mixed script native all'
        [--stdio]='none'
        [--theme]='value @theme'
        [--ascii]='none'
        [--since]='value'
        [--until]='value'
        [--at]='value'
        [--dir]='value @folder'
        [-o]='value @file' [--output]='value @file'
        [--format]='value txt folded json svg pprof data'
        [--compression-level]='optional'
        [--max-memory]='value'
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    list) options=(
        [-h]='none' [--help]='none'
        [-V]='none' [--version]='none'
    ) ;;
    # End of what `make option-docs` writes.
    esac
}

_symtop_value() {
    local before='' words=$1
    case $1 in
    @file) _filedir; return ;;
    @folder) _filedir -d; return ;;
    @user) words=$(compgen -u) ;;
    @event) words=$("${COMP_WORDS[0]}" list 2>/dev/null | cut -d' ' -f1) ;;
    @process) words=$(ps -e -o comm=) ;;
    @theme) _filedir theme; words='default light high-contrast colorblind monochrome' ;;
    esac
    [[ $cur == *,* ]] && before=${cur%,*},
    # Not compgen -W, which would expand a process named $(...).
    local word
    while read -r word; do
        [[ $before$word == "$cur"* && $word =~ ^[[:alnum:]_.:@+/-]+$ ]] &&
            COMPREPLY+=("$before$word")
    done <<<"${words// /$'\n'}"
    __ltrim_colon_completions "$cur"
    [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
}

_symtop() {
    local cur prev words cword split subcommand=top i
    local -A options
    _init_completion -s -n : || return
    [[ ${words[1]} =~ ^(record|report|diff|daemon|history|list)$ ]] && subcommand=${words[1]}
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    _symtop_options "$subcommand"
    local kind offer
    read -r kind offer <<<"${options[${prev:-none}]-}"
    if [[ $kind == value || ($kind == optional && $split == true) ]]; then
        _symtop_value "$offer"
    elif [[ $cur == -* ]]; then
        COMPREPLY=($(compgen -W "${!options[*]}" -- "$cur"))
    elif ((cword == 1)); then
        COMPREPLY=($(compgen -W 'top record report diff daemon history list' -- "$cur"))
    elif [[ $subcommand == report || $subcommand == diff ]]; then
        _filedir
    fi
}

complete -F _symtop symtop
