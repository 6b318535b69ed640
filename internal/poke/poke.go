// Package poke wakes a goroutine that waits on a channel with room for one.
package poke

// Send never blocks. Pokes that come before the last was taken count as one.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
