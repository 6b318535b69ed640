package slack

import "time"

// SetHeartbeat spares a test the wait for a silent socket to be noticed.
func (c *Channel) SetHeartbeat(d time.Duration) { c.heartbeat = d }
