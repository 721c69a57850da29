// Package python calls the functions of a Python script, which runs the peers that tests judge Pennon by.
package python

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

//go:embed serve.py
var server string

// Script is a process that runs a script's functions, one at a time.
type Script struct {
	requests *json.Encoder
	replies  *json.Decoder
}

// Start runs a script until the test ends.
func Start(t testing.TB, path string) Script {
	t.Helper()
	interpreter := os.Getenv("PENNON_PYTHON")
	if interpreter == "" {
		t.Fatal("set PENNON_PYTHON to a Python that has pylance, or run make interop")
	}
	var complaints bytes.Buffer
	command := exec.Command(interpreter, "-B", "-c", server, path)
	command.Env, command.Stderr = append(os.Environ(), "LANCE_CPU_THREADS=2"), &complaints
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		if err := command.Wait(); err != nil {
			t.Errorf("%s failed: %v\n%s", path, err, &complaints)
		}
	})
	return Script{json.NewEncoder(in), json.NewDecoder(out)}
}

// Try calls a function, given by its name and arguments, and returns what it raised.
func (s Script) Try(result any, call ...any) error {
	reply := struct {
		Result any
		Error  string
	}{Result: result}
	if err := errors.Join(s.requests.Encode(call), s.replies.Decode(&reply)); err != nil {
		panic(fmt.Errorf("the script has gone: %w", err))
	}
	if reply.Error != "" {
		return fmt.Errorf("%s raised %s", call[0], reply.Error)
	}
	return nil
}

// Call is Try for a function that must not raise.
func (s Script) Call(t testing.TB, result any, call ...any) {
	t.Helper()
	if err := s.Try(result, call...); err != nil {
		t.Fatal(err)
	}
}

// Text returns a function's result as it prints.
func (s Script) Text(t testing.TB, call ...any) string {
	t.Helper()
	var result any
	s.Call(t, &result, call...)
	return fmt.Sprint(result)
}
