package supervise

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

// stopGrace is how long a command has between SIGTERM and SIGKILL.
const stopGrace = 2 * time.Second

// stopFamily ends a child and its descendants. They have no process group of
// their own to signal, since they must keep the terminal.
func stopFamily(child *os.Process, exited <-chan struct{}) {
	family := withDescendants(child)
	for _, p := range family {
		_ = p.Signal(syscall.SIGTERM) // it may have just exited
	}
	select {
	case <-exited:
	case <-time.After(stopGrace):
		family = append(family, withDescendants(child)...)
	}
	for _, p := range family {
		_ = p.Kill()
	}
}

// withDescendants returns handles, which stay right if a process id is reused.
func withDescendants(root *os.Process) []*os.Process {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	family := []*os.Process{root}
	for i := 0; i < len(family); i++ {
		for _, pid := range children[family[i].Pid] {
			if p, err := os.FindProcess(pid); err == nil {
				family = append(family, p)
			}
		}
	}
	return family
}

// parentOf returns 0 for a process that has gone.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The line is "pid (name) state parent ...", and the name may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}
