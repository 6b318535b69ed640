// Package stack spares short-lived goroutines the cost of growing by steps.
package stack

// Grow makes the goroutine's stack as deep as SQLite and JSON need, while there is little on it
// to copy. Left alone it doubles three or four times, for a fourteenth of a message's CPU time.
func Grow() { frame(0) }

//go:noinline
func frame(i int) byte {
	var space [20 << 10]byte
	return space[i]
}
