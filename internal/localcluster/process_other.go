//go:build !linux

package localcluster

import "syscall"

// childAttributes keep the terminal's Ctrl-C from a node. Only Linux can also
// make it die with a supervisor that is killed.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Without /proc, a node that someone else started is theirs to stop.
func pidsRunning([]string) []int { return nil }

func runs(int, []string) bool { return false }
