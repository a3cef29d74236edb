// work SECONDS: computes in main > outer > (*table).inner, and allocates a little.
package main

import (
	"os"
	"strconv"
	"time"
)

type table struct{ rows map[int]string }

//go:noinline
func (t *table) inner(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = x*6364136223846793005 + x>>7
	}
	return x
}

//go:noinline
func outer(t *table, x uint64) uint64 {
	for i := 0; i < 200; i++ {
		t.rows[i] = strconv.FormatUint(x+uint64(i), 10)
	}
	return t.inner(x) + 1
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	t, x := &table{rows: map[int]string{}}, uint64(1)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		x = outer(t, x)
	}
}
