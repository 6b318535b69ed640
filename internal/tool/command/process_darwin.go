package command

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// startTime tells apart the processes that have had one pid. It is "" if none has it now.
func startTime(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
}

func onlyZombies(group int) bool {
	const zombie = 5 // SZOMB
	members, err := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	return err == nil && !slices.ContainsFunc(members, func(p unix.KinfoProc) bool { return p.Proc.P_stat != zombie })
}
