package command

import (
	"cmp"
	"time"
)

// Alive reports whether a call that an earlier gateway process began on this
// host may still be running. pid is 0 if it never reached the journal.
func Alive(stateDir, key string, pid int) bool { return filesOf(stateDir, key).alive(pid) }

// Remains returns what such a call has printed, unmasked and at most 10 MB.
func Remains(stateDir, key string) string { return filesOf(stateDir, key).read() }

// Stop ends such a call's processes and waits for that, but only if they are
// surely the call's own. Ask Alive whether it worked.
func Stop(stateDir, key string, pid int) {
	f := filesOf(stateDir, key)
	noted, started := f.leader()
	if noted <= 1 || started == "" || pid != 0 && pid != noted {
		return
	}
	// Without its leader, a group is known by the files that it still holds. No
	// new process can take the id of a group that has members.
	if now := startTime(noted); now == started || now == "" && f.held() {
		EndGroup(noted, defaultGrace)
	}
}

// Forget removes such a call's files.
func Forget(stateDir, key string) { filesOf(stateDir, key).remove() }

func (f callFiles) held() bool { return isHeld(f.lock) || isHeld(f.output) }

func (f callFiles) alive(pid int) bool {
	if f.held() {
		return true
	}
	// A program may close the files that it inherits.
	noted, started := f.leader()
	if pid = cmp.Or(noted, pid); pid <= 1 {
		return false
	}
	if now := startTime(pid); now != "" && started != "" && now != started {
		return false // the pid has gone to someone else
	}
	return groupRuns(pid)
}

// EndGroup asks a process group to end, and kills what is left after grace.
func EndGroup(pid int, grace time.Duration) {
	ended := func() bool { return !groupRuns(pid) }
	askToEnd(pid)
	if !eventually(grace, ended) {
		kill(pid)
		eventually(defaultGrace, ended)
	}
}

// eventually polls, as no system tells of the end of a process that is not a child.
func eventually(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if !time.Now().Before(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
