/* main > work > hot. With -fsplit-stack, hot() moves to a new segment, since it calls the C
 * library. */
#include "spin.h"

LEAF double hot(void)
{
    return spin(0.3);
}

LEAF double work(void)
{
    return hot() + 1;
}

int main(void)
{
    return work() < 0;
}
