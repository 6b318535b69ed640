//go:build !linux

package command

import "os"

// relay has nothing to do where writing to /dev/stderr does not open the file afresh.
func relay(output *os.File) (sink *os.File, flush func(), err error) { return output, func() {}, nil }
