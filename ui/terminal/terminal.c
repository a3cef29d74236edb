#include "terminal.h"

#include <symtop/clock.h>
#include <symtop/fatal.h>
#include <symtop/memory.h>
#include <symtop/thread_start.h>

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 15
#define PARTING_WAIT_NS NS_PER_S

static const int deadly_signals[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT,   SIGTRAP, SIGSYS,
                                     SIGQUIT, SIGUSR1, SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF};
static const int job_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};

/* Global, for the signal handlers. */
static struct {
    int fd;
    FILE *input, *spool;
    off_t sent; /* of the spool */
    SCREEN *screen;
    bool closed;
    struct termios modes;
    atomic_bool taken;
    char parting[512]; /* what endwin() sends */
    size_t parting_size;
    struct sigaction old_actions[NSIG];
    sigset_t old_mask;
    volatile sig_atomic_t arrived[NSIG];
} tty;

int terminal_check(bool *has_unicode, struct error *error)
{
    *has_unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    /* Names are UTF-8 even where the terminal is not. */
    if (!*has_unicode)
        setlocale(LC_CTYPE, "C.UTF-8");
    const char *type = getenv("TERM");
    int status;
    if (!type || setupterm(type, STDOUT_FILENO, &status) != OK)
        return error_set(error, ENOTTY,
                         "unknown terminal type '%s'; set TERM=xterm-256color, or use --stdio",
                         type ? type : "");
    bool capable = cursor_address != NULL;
    del_curterm(cur_term);
    if (!capable)
        return error_set(error, ENOTTY,
                         "a terminal of type '%s' cannot place its cursor; use --stdio", type);
    return 0;
}

/* Safe in a signal handler, on any thread. */
static void rescue(void)
{
    if (!atomic_exchange(&tty.taken, false))
        return;
    ssize_t ignored = write(tty.fd, tty.parting, tty.parting_size);
    (void)ignored;
    tcsetattr(tty.fd, TCSANOW, &tty.modes);
}

static void on_deadly_signal(int number, siginfo_t *info, void *context)
{
    const struct sigaction *old = &tty.old_actions[number];
    rescue();
    sigaction(number, old, NULL);
    if (old->sa_flags & SA_SIGINFO)
        old->sa_sigaction(number, info, context); /* a sanitizer's, which wants the context */
    else
        raise(number);
}

static void on_job_signal(int number)
{
    tty.arrived[number] = true;
}

static void catch_signals(void)
{
    static char stack[1 << 16];
    thread_use_signal_stack(stack, sizeof stack);
    struct sigaction deadly = {.sa_sigaction = on_deadly_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(deadly_signals); i++) {
        struct sigaction *old = &tty.old_actions[deadly_signals[i]];
        if (sigaction(deadly_signals[i], NULL, old) == 0 && old->sa_handler != SIG_IGN)
            sigaction(deadly_signals[i], &deadly, NULL);
    }
    /* These arrive only inside terminal_wait(). */
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT_OF(job_signals); i++) {
        sigaddset(&blocked, job_signals[i]);
        sigaction(job_signals[i], &(struct sigaction){.sa_handler = on_job_signal},
                  &tty.old_actions[job_signals[i]]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &tty.old_mask);
}

static void release_signals(void)
{
    pthread_sigmask(SIG_SETMASK, &tty.old_mask, NULL);
    for (size_t i = 0; i < COUNT_OF(deadly_signals); i++)
        sigaction(deadly_signals[i], &tty.old_actions[deadly_signals[i]], NULL);
    for (size_t i = 0; i < COUNT_OF(job_signals); i++)
        sigaction(job_signals[i], &tty.old_actions[job_signals[i]], NULL);
}

static void empty_spool(void)
{
    tty.sent = 0;
    if (ftruncate(fileno(tty.spool), 0) < 0)
        tty.closed = true;
}

bool terminal_flush(void)
{
    char bytes[16384];
    ssize_t size;
    fflush(tty.spool);
    while (tty.taken && !tty.closed &&
           (size = pread(fileno(tty.spool), bytes, sizeof bytes, tty.sent)) > 0) {
        ssize_t written = write(tty.fd, bytes, (size_t)size);
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        tty.closed = written <= 0;
        tty.sent += written;
    }
    if (tty.sent)
        empty_spool();
    return true;
}

static void fit_size(void)
{
    struct winsize size;
    if (ioctl(tty.fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    terminal_repaint();
}

static void take(void)
{
    if (!tty.taken)
        tcgetattr(tty.fd, &tty.modes);
    struct termios modes = tty.modes;
    cfmakeraw(&modes);
    tcsetattr(tty.fd, TCSANOW, &modes);
    tty.taken = true;
    keypad(stdscr, true);
    fit_size();
}

static void give_back(void)
{
    uint64_t deadline = clock_now() + PARTING_WAIT_NS;
    endwin();
    while (!terminal_flush() && clock_now() < deadline)
        poll(&(struct pollfd){tty.fd, POLLOUT, 0}, 1, clock_ms_until(deadline));
    tcsetattr(tty.fd, TCSANOW, &tty.modes);
    tty.taken = false;
}

/* The screen is on stdout, and so are the keys, since stdin may be a pipe. A description of our own
 * can be non-blocking without the shell noticing. */
static int open_device(void)
{
    const char *path = tcgetsid(STDOUT_FILENO) >= 0 ? "/dev/tty" : "/proc/self/fd/1";
    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

static void start_curses(bool mouse)
{
    noecho();
    nonl();
    meta(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    if (start_color() == OK)
        use_default_colors();
    if (mouse) {
        mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
        mouseinterval(0);
    }
    /* Or taking the terminal back would reset a palette that the user has set. */
    orig_colors = NULL;
    keypad(stdscr, true);
    curs_set(0);
    fit_size();

    /* A rehearsal, of which nothing is sent: a crash can then leave without calling curses. */
    refresh();
    empty_spool();
    endwin();
    fflush(tty.spool);
    ssize_t size = pread(fileno(tty.spool), tty.parting, sizeof tty.parting, 0);
    tty.parting_size = size > 0 ? (size_t)size : 0;
    empty_spool();
}

int terminal_open(bool mouse, struct error *error)
{
    if (!isatty(STDOUT_FILENO))
        return error_set(error, ENOTTY, "stdout is no terminal; use --stdio");
    tty.fd = open_device();
    int spool = tty.fd < 0 ? -1 : memfd_create("screen", MFD_CLOEXEC);
    if (spool < 0) {
        int result = error_set(error, errno, "cannot open the terminal: %m");
        if (tty.fd >= 0)
            close(tty.fd);
        return result;
    }
    tty.input = mem_checked(fdopen(tty.fd, "r"));
    tty.spool = mem_checked(fdopen(spool, "a"));
    catch_signals();
    /* Curses changes the modes as it starts, and exits by itself when it runs out of memory. */
    tcgetattr(tty.fd, &tty.modes);
    tty.taken = true;
    fatal_add_hook(rescue);
    atexit(rescue);
    tty.screen = mem_checked(newterm(NULL, tty.spool, tty.input));
    start_curses(mouse);
    take();
    return 0;
}

void terminal_close(void)
{
    give_back();
    /* Keys and mouse reports that were meant for the screen must not reach the shell. */
    tcflush(tty.fd, TCIFLUSH);
    delscreen(tty.screen);
    release_signals();
    fclose(tty.spool);
    fclose(tty.input);
}

void terminal_repaint(void)
{
    clearok(curscr, true);
}

void terminal_suspend(void)
{
    kill(0, SIGTSTP);
}

static void stop_until_continued(void)
{
    struct sigaction ours;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    give_back();
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    sigaction(SIGTSTP, &ours, NULL);
    /* After `bg` this stops again, before take() can mistake the shell's modes for the user's. */
    tcdrain(tty.fd);
}

static bool handle_job_signals(void)
{
    bool any = tty.arrived[SIGTSTP] || tty.arrived[SIGCONT] || tty.arrived[SIGWINCH];
    if (tty.arrived[SIGTSTP])
        stop_until_continued();
    tty.arrived[SIGTSTP] = tty.arrived[SIGCONT] = tty.arrived[SIGWINCH] = false;
    if (any)
        take();
    return any;
}

unsigned terminal_wait(int notification_fd, int answers_fd, uint64_t deadline)
{
    struct pollfd fds[] = {{tty.fd, terminal_flush() ? POLLIN : POLLIN | POLLOUT, 0},
                           {notification_fd, POLLIN, 0},
                           {answers_fd, POLLIN, 0}};
    if (tty.closed)
        return TERMINAL_CLOSED;
    int ms = clock_ms_until(deadline);
    struct timespec timeout = {ms / 1000, ms % 1000 * (long)NS_PER_MS};
    sigset_t mask = tty.old_mask;
    for (size_t i = 0; i < COUNT_OF(job_signals); i++)
        sigdelset(&mask, job_signals[i]);
    ppoll(fds, COUNT_OF(fds), ms < 0 ? NULL : &timeout, &mask);
    if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        return TERMINAL_CLOSED;
    return (handle_job_signals() ? TERMINAL_CHANGED : 0U) |
           (fds[0].revents & POLLIN ? TERMINAL_INPUT : 0U) |
           (fds[1].revents ? TERMINAL_NOTIFIED : 0U);
}

static struct pointer read_pointer(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct pointer){0};
    enum pointer_kind kind = event.bstate & BUTTON1_PRESSED    ? POINTER_PRESS
                             : event.bstate & BUTTON1_RELEASED ? POINTER_RELEASE
                             : event.bstate & BUTTON4_PRESSED  ? POINTER_WHEEL_UP
                             : event.bstate & BUTTON5_PRESSED  ? POINTER_WHEEL_DOWN
                                                               : POINTER_NONE;
    return (struct pointer){kind, event.x, event.y};
}

/* After an Esc: reads a key sequence that terminfo lacks, which would otherwise act as several
 * keys. Returns its key, 0 for an unknown one, or the Esc where no whole sequence follows. */
static int read_sequence(void)
{
    static const struct {
        const char *bytes;
        int key;
    } known[] = {{"A", KEY_UP},   {"B", KEY_DOWN}, {"C", KEY_RIGHT}, {"D", KEY_LEFT},
                 {"H", KEY_HOME}, {"F", KEY_END},  {"1~", KEY_HOME}, {"4~", KEY_END}};
    char bytes[32] = "";
    size_t count = 0;
    int key = getch();
    for (bool more = key == '[' || key == 'O'; more && count + 2 < sizeof bytes;) {
        bytes[count++] = (char)key;
        key = getch();
        more = key >= '0' && key <= '?';
    }
    if (count && key > 0 && key < 0x80 && (isalpha(key) || key == '~')) {
        bytes[count] = (char)key;
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (strcmp(bytes + 1, known[i].bytes) == 0)
                return known[i].key;
        return 0;
    }
    if (key != ERR)
        ungetch(key);
    while (count)
        ungetch(bytes[--count]);
    return '\033';
}

bool terminal_read(struct input_event *input)
{
    errno = 0;
    int key = getch();
    *input = (struct input_event){0};
    if (key == ERR) {
        /* A background job that nobody will bring back can never read again. */
        tty.closed |= errno == EIO || errno == EBADF;
        return false;
    }
    if (key == KEY_MOUSE)
        input->pointer = read_pointer();
    else
        input->key = key == '\033' ? read_sequence() : key;
    return true;
}
