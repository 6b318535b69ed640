package slack

import (
	"net/http"
	"time"
)

// SetHeartbeat spares a test the wait for a silent socket to be noticed.
func (c *Channel) SetHeartbeat(d time.Duration) { c.heartbeat = d }

// SetTransport lets a test adjust requests.
func (c *Channel) SetTransport(t http.RoundTripper) { c.client.Transport = t }
