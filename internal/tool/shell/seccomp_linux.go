package shell

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architectures are little-endian, and have no socketcall that would hide a socket's kind.
var architectures = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64,
}

// Offsets in struct seccomp_data.
const (
	callNumber     = 0
	architecture   = 4
	firstArgument  = 16
	secondArgument = 24
)

type filter = []unix.SockFilter

var (
	allow   = filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	deny    = filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}}
	missing = filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}}
)

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func mask(bits uint32) filter { return filter{{Code: unix.BPF_ALU | unix.BPF_AND, K: bits}} }

// when runs steps, which must end in a verdict, if the loaded word is value.
func when(value uint32, steps ...filter) filter {
	then := slices.Concat(steps...)
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(len(then))}}, then...)
}

// restrictCalls closes the ways out that Landlock leaves open, or does on some kernels.
func (p policy) restrictCalls() error {
	const x32, socketKind = 0x40000000, 0xf
	var internet filter
	if p.Network {
		internet = slices.Concat(when(unix.AF_INET, allow), when(unix.AF_INET6, allow))
	}
	calls := slices.Concat(
		load(callNumber), mask(x32), when(x32, missing), load(callNumber),
		// A unix socket, such as Docker's, is refused even with the network.
		when(unix.SYS_SOCKET, load(firstArgument), internet, deny),
		// A pair of datagram sockets could still send to any address.
		when(unix.SYS_SOCKETPAIR, load(firstArgument),
			when(unix.AF_UNIX, load(secondArgument), mask(socketKind), when(unix.SOCK_STREAM, allow), when(unix.SOCK_SEQPACKET, allow), deny), deny),
		// A ring makes sockets without a system call.
		when(unix.SYS_IO_URING_SETUP, missing),
		when(unix.SYS_KEYCTL, missing), when(unix.SYS_ADD_KEY, missing), when(unix.SYS_REQUEST_KEY, missing),
		// The limits of another process may be the gateway's.
		when(unix.SYS_PRLIMIT64, load(firstArgument), when(0, allow), deny),
		allow,
	)
	return install(slices.Concat(load(architecture), when(architectures[runtime.GOARCH], calls), missing))
}

func install(steps filter) error {
	program := unix.SockFprog{Len: uint16(len(steps)), Filter: &steps[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("applying the system call filter: %w", errno)
	}
	return nil
}
