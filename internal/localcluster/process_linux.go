package localcluster

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// childAttributes make a node die with its supervisor. Its own process group
// keeps the terminal's Ctrl-C from it, so the supervisor decides what that means.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func pidsRunning(command []string) []int {
	entries, _ := os.ReadDir("/proc") // without /proc, none can be found
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && runs(pid, command) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func runs(pid int, command []string) bool {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && string(line) == strings.Join(command, "\x00")+"\x00"
}
