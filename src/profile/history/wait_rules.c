#include "wait_rules.h"

#include <symtop/memory.h>

#include <fnmatch.h>
#include <string.h>

/* A frame further out is not about this wait, such as a lock that runs a callback. */
#define MAX_USER_FRAMES 32

#define OF(reason) (1U << (reason))
#define UNKNOWN (OF(WAIT_UNSTATED) | OF(WAIT_OTHER))
#define FUTEX (UNKNOWN | OF(WAIT_LOCK) | OF(WAIT_CONDITION))
#define DESCRIPTOR (UNKNOWN | OF(WAIT_NETWORK) | OF(WAIT_PIPE) | OF(WAIT_DISK))
#define POLLING (UNKNOWN | OF(WAIT_POLL) | OF(WAIT_NETWORK))
#define FUTEX_OR_POLL (FUTEX | OF(WAIT_POLL) | OF(WAIT_NETWORK))
#define ANY (~0U)

enum rule_flag {
    IN_KERNEL = 1 << 0,
    FINAL = 1 << 1, /* no caller changes the verdict */
    /* For functions that also call unrelated code. */
    DIRECT = 1 << 2,    /* only right after a native function's rule */
    INNERMOST = 1 << 3, /* only as the innermost script frame */
};

struct wait_rule {
    const char *patterns; /* for fnmatch(), with | between them */
    unsigned from;        /* the reasons that it corrects */
    enum wait_reason to;
    enum idleness idleness;
    unsigned flags;
};

/* A function takes the first rule that matches it. */
static const struct wait_rule rules[] = {
    {"futex_lock_pi|rwsem_down_*|__mutex_lock*|fcntl_setlk|locks_lock_inode_wait|*do_semtimedop",
     UNKNOWN, WAIT_LOCK, .flags = IN_KERNEL},
    {"futex_wait*|kthread|kthreadd|eventfd_read", UNKNOWN, WAIT_CONDITION, .flags = IN_KERNEL},
    {"hrtimer_nanosleep|timerfd_read*", UNKNOWN, WAIT_SLEEP, .flags = IN_KERNEL},
    {"sigsuspend|do_sigtimedwait*|*sys_pause", UNKNOWN, WAIT_SLEEP, IDLE_ALWAYS, IN_KERNEL},
    {"do_epoll_wait|core_sys_select|do_sys_poll|*sys_io_uring_enter", UNKNOWN, WAIT_POLL,
     .flags = IN_KERNEL},
    {"do_accept|__sys_accept4", DESCRIPTOR, WAIT_NETWORK, IDLE_ALWAYS, IN_KERNEL},
    {"sock_recvmsg|sock_read_iter|sock_write_iter|__sys_sendto|__sys_sendmsg|__sys_connect|"
     "sk_stream_wait_memory",
     DESCRIPTOR, WAIT_NETWORK, .flags = IN_KERNEL},
    {"*pipe_read|*pipe_write|tty_read|fifo_open", DESCRIPTOR, WAIT_PIPE, .flags = IN_KERNEL},
    {"io_schedule*|folio_wait_*|filemap_*|*_fsync|*_sync_file|submit_bio_wait|balance_dirty_pages*|"
     "jbd2_*|__iomap_dio_rw|__wait_on_buffer",
     DESCRIPTOR, WAIT_DISK, .flags = IN_KERNEL},
    {"do_wait|kernel_clone", UNKNOWN, WAIT_CHILD, .flags = IN_KERNEL},

    /* The C library. A condition's own wait for its mutex is one for a lock. */
    {"*pthread_mutex_cond_lock*", FUTEX, WAIT_LOCK, .flags = FINAL},
    {"*pthread_mutex_*lock*|*pthread_rwlock_*lock*|__lll_lock_wait*", FUTEX, .to = WAIT_LOCK},
    {"*pthread_cond_*wait*|*pthread_barrier_wait|sem_*wait|__new_sem_wait*", FUTEX,
     .to = WAIT_CONDITION},
    {"*pthread_*join*", FUTEX, .to = WAIT_CHILD},
    {"accept|accept4|__libc_accept*", DESCRIPTOR, WAIT_NETWORK, .idleness = IDLE_ALWAYS},
    {"recv|recvfrom|recvmsg|__libc_recv*|send|sendto|sendmsg|__libc_send*|connect", UNKNOWN,
     .to = WAIT_NETWORK},
    {"epoll_*wait*|poll|ppoll|__poll|select|pselect|__select", UNKNOWN, .to = WAIT_POLL},
    {"*nanosleep", UNKNOWN, .to = WAIT_SLEEP},
    {"pause|*sigsuspend|*sigtimedwait|sigwait", UNKNOWN, WAIT_SLEEP, .idleness = IDLE_ALWAYS},
    {"wait4|waitpid|waitid", UNKNOWN, .to = WAIT_CHILD},
    {"fsync|fdatasync", UNKNOWN, .to = WAIT_DISK},

    /* An interpreter's global lock is made of a condition. */
    {"take_gil*|PyEval_RestoreThread|PyEval_AcquireThread|_PyEval_AcquireLock|gvl_acquire*", FUTEX,
     WAIT_LOCK, .flags = FINAL},
    {"_PyEval_EvalFrameDefault|_Py_HandlePending", FUTEX, WAIT_LOCK, .flags = DIRECT},

    /* Python. Its conditions and joins are made of locks. */
    {"PyThread_acquire_lock*|_PyMutex_LockTimed|_PyRecursiveMutex_Lock*", FUTEX, .to = WAIT_LOCK},
    {"*wait (threading.py)|_queue_SimpleQueue_get*", FUTEX, .to = WAIT_CONDITION},
    {"_worker (concurrent/futures/thread.py)", FUTEX, WAIT_CONDITION, .flags = INNERMOST},
    {"*join (threading.py)|_shutdown (threading.py)", FUTEX, .to = WAIT_CHILD},
    {"*result (concurrent/futures/_base.py)|*_do_get (sqlalchemy/pool/*", FUTEX, WAIT_CONDITION,
     .idleness = IDLE_NEVER},
    {"*select (selectors.py)|*poll (selectors.py)", POLLING, .to = WAIT_POLL},
    {"*_communicate (subprocess.py)", POLLING, .to = WAIT_PIPE},
    {"*accept (socket.py)|fcgi_accept_request|rsock_s_accept|sun.nio.ch.*.accept", POLLING,
     WAIT_NETWORK, .idleness = IDLE_ALWAYS},

    /* Ruby. */
    {"rb_mutex_lock|do_mutex_lock", FUTEX_OR_POLL, WAIT_LOCK, .flags = FINAL},
    {"Thread::Mutex#lock*|Thread::Mutex#synchronize*|Monitor#*enter*|Monitor#*synchronize*",
     FUTEX_OR_POLL, WAIT_LOCK, .flags = FINAL | INNERMOST},
    {"Thread::ConditionVariable#wait*|Thread::*Queue#pop*|rb_mutex_sleep", FUTEX_OR_POLL,
     WAIT_CONDITION, .flags = FINAL},
    {"Kernel#sleep*|rb_f_sleep", FUTEX_OR_POLL, WAIT_SLEEP, .flags = FINAL},
    {"Thread#join*|thread_join", FUTEX_OR_POLL, WAIT_CHILD, .flags = FINAL},

    /* Java parks on a condition, whatever it waits for. */
    {"ObjectMonitor::*nter*|java.util.concurrent.locks.*Lock.*ock*|java.util.concurrent.Semaphore."
     "acquire*",
     FUTEX, .to = WAIT_LOCK},
    {"JVM_Sleep*|java.lang.Thread.sleep*", FUTEX, WAIT_SLEEP, .flags = FINAL},
    {"CallJavaMainInNewThread|ContinueInNewThread*", FUTEX, WAIT_CHILD, .idleness = IDLE_ALWAYS},
    {"java.lang.Thread.join", FUTEX, WAIT_CHILD, .flags = FINAL},
    {"java.util.concurrent.*Future*.get|java.util.concurrent.*Future*.join|*.getConnection", FUTEX,
     WAIT_CONDITION, .idleness = IDLE_NEVER},

    /* PostgreSQL waits on a latch for heavy locks, and on a semaphore for light ones. */
    {"ProcSleep|LWLockAcquire*|LWLockWaitForVar|LockBufferForCleanup|perform_spin_delay", ANY,
     WAIT_LOCK, .flags = FINAL},
    {"SyncRepWaitForLSN|secure_write", POLLING, WAIT_NETWORK, .flags = FINAL},
    {"pg_sleep", POLLING, WAIT_SLEEP, .flags = FINAL},
};

static bool matches(const char *patterns, const char *name)
{
    char *copy = mem_strdup(patterns), *rest = copy;
    bool found = false;
    while (rest && !found)
        found = fnmatch(strsep(&rest, "|"), name, 0) == 0;
    free(copy);
    return found;
}

uint8_t wait_rule_of(const struct function *function)
{
    bool in_kernel = function->kind == FUNCTION_KERNEL;
    for (size_t i = 0; function->named && i < COUNT_OF(rules); i++)
        if (in_kernel == (bool)(rules[i].flags & IN_KERNEL) &&
            matches(rules[i].patterns, function->short_name))
            return (uint8_t)(i + 1);
    return 0;
}

void wait_verdict_add(struct wait_verdict *verdict, const struct function *function, uint8_t rule)
{
    verdict->user_frames += function->kind != FUNCTION_KERNEL;
    verdict->is_final = verdict->user_frames == MAX_USER_FRAMES;
    verdict->script_frames += function->script;
    const struct wait_rule *found = rule ? &rules[rule - 1] : NULL;
    if (!found || !((found->from | OF(found->to)) & OF(verdict->reason)) ||
        ((found->flags & DIRECT) && !verdict->follows_native_rule) ||
        ((found->flags & INNERMOST) && verdict->script_frames > 1)) {
        verdict->follows_native_rule &= !function->named || function->script;
        return;
    }
    verdict->reason = found->to;
    verdict->idleness = found->idleness;
    verdict->is_final |= found->flags & FINAL;
    verdict->follows_native_rule = !function->script;
}

bool wait_verdict_is_idle(const struct wait_verdict *verdict)
{
    if (verdict->idleness != IDLE_BY_REASON)
        return verdict->idleness == IDLE_ALWAYS;
    return verdict->reason == WAIT_POLL || verdict->reason == WAIT_CONDITION;
}
