// main.main > main.work > crunch, a C function.
package main

/*
__attribute__((noinline)) void crunch(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}
*/
import "C"
import "time"

//go:noinline
func work() {
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		C.crunch()
	}
}

func main() { work() }
