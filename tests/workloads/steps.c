/* steps: works in first() until a byte arrives on stdin, then in second(), then in third(), and
 * echoes each byte once it has moved on. Each 20 ms slice runs in a new thread. */
#include "spin.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

LEAF void first(void)
{
    spin(0.02);
}
LEAF void second(void)
{
    spin(0.02);
}
LEAF void third(void)
{
    spin(0.02);
}

static void (*const steps[])(void) = {first, second, third};
static int step;

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    steps[step]();
    return unused;
}

int main(void)
{
    while (step < 3) {
        pthread_t thread;
        char byte;
        if (pthread_create(&thread, NULL, work, NULL) == 0)
            pthread_join(thread, NULL);
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 1) {
            step++;
            if (read(STDIN_FILENO, &byte, 1) != 1 || write(STDOUT_FILENO, &byte, 1) != 1)
                break;
        }
    }
}
