package command

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// Positions among the fields of /proc/PID/stat that follow the program's name.
const (
	stateField   = 0
	groupField   = 2
	threadsField = 17
	startField   = 19
)

func statFields(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > startField {
		return fields
	}
	return nil
}

// startTime tells apart the processes that have had one pid. It is "" if none has it now.
func startTime(pid int) string {
	fields := statFields(strconv.Itoa(pid))
	if fields == nil {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fields[startField] + "@" + strings.TrimSpace(string(boot))
}

func onlyZombies(group int) (found bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if fields := statFields(entry.Name()); fields != nil && fields[groupField] == strconv.Itoa(group) {
			// A process whose first thread has ended also shows as a zombie.
			if fields[stateField] != "Z" || fields[threadsField] != "1" {
				return false
			}
			found = true
		}
	}
	return found
}
