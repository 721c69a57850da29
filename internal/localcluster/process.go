package localcluster

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// stopGrace is how long a node has between SIGTERM and SIGKILL.
const stopGrace = 10 * time.Second

// A process is one run of a node's command.
type process struct {
	node   Node
	handle *os.Process
	// doomed is set once we have asked the process to end.
	doomed atomic.Bool
	exited chan struct{}
	// fate says how it ended, once exited is closed.
	fate error
}

func startProcess(node Node, env []string, logPath string, onExit func(error)) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	command := exec.Command(node.Command[0], node.Command[1:]...)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, childAttributes()
	command.Env = append(os.Environ(), env...)

	p := &process{node: node, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel ties a child to the thread that started it, not to the
		// whole process, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		p.handle = command.Process
		if started <- err; err != nil {
			return
		}
		_ = command.Wait() // the state below says the same
		p.fate = describeExit(node.Name, command.ProcessState, logPath, logStart)
		close(p.exited)
		if !p.doomed.Load() {
			onExit(p.fate)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", node.Name, err)
	}
	return p, nil
}

// describeExit quotes the last line of a node that failed, which names the cause.
func describeExit(name string, state *os.ProcessState, logPath string, logStart int64) error {
	cause := state.String()
	if state.ExitCode() == 1 {
		if line := lastLine(logPath, logStart); line != "" {
			cause = line
		}
	}
	return fmt.Errorf("%s is down (%s); its log is %s", name, cause, logPath)
}

func lastLine(path string, from int64) string {
	const maxBytes = 1024
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(from, size-maxBytes), maxBytes))
	tail = bytes.TrimSpace(tail)
	return string(tail[bytes.LastIndexByte(tail, '\n')+1:])
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	p.doomed.Store(true)
	_ = p.handle.Kill() // it fails only if the process is already gone
	<-p.exited
}

func (p *process) stop() error {
	p.doomed.Store(true)
	err := terminate(p.node.Name, p.handle, p.hasExited)
	<-p.exited
	return err
}

// stopStray ends any process that runs exactly the node's command. The command
// names the node's directory, so no other cluster's process can match.
func stopStray(node Node) error {
	for _, pid := range pidsRunning(node.Command) {
		handle, err := os.FindProcess(pid)
		if err != nil {
			return err
		}
		err = terminate(node.Name, handle, func() bool { return !runs(pid, node.Command) })
		_ = handle.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// terminate ignores failures to signal, which mean that the process is gone.
func terminate(name string, handle *os.Process, isGone func() bool) error {
	_ = handle.Signal(syscall.SIGTERM)
	_ = handle.Signal(syscall.SIGCONT) // a paused process handles no signal
	for deadline := time.Now().Add(stopGrace); !isGone(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			_ = handle.Kill()
			return fmt.Errorf("%s was still running %v after SIGTERM, and was killed", name, stopGrace)
		}
	}
	return nil
}
