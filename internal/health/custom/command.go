package custom

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/hostfs"
	"nodegate/internal/unit"
)

const (
	// A command's message is the start of its output. A command that writes more than maxOutput is left to its timeout.
	maxMessage, maxOutput = 4 << 10, 4 << 20
	// wrapper hands the exit code over in a file, so that a failing check is no failed unit. The arguments stay as they are.
	wrapper = `"$@" >"$0/output" 2>/dev/null; echo $? >"$0/code"`
)

// command follows node-problem-detector's convention: exit code 0 passes, 1 fails, and all else is unknown.
// It runs in a unit of its own, which sees the host's devices, and from which no process escapes.
func (p *prober) command(ctx context.Context) check.Check {
	args := p.Args()
	program := filepath.Base(args[0]) // its arguments may hold a secret
	code, output, err := p.runCommand(ctx, args...)
	if p.secrets == nil { // the output may repeat an argument, whole or in part
		p.secrets = new(redact.Redactor)
		p.secrets.KnowArguments(args[1:])
	}
	said := p.secrets.Quote(output)
	switch {
	case errors.Is(err, os.ErrPermission):
		return failOn(err)
	case code == "0":
		return pass("%s", cmp.Or(said, program+" has passed"))
	case code == "1":
		return fail("%s", cmp.Or(said, program+" has exited with 1"))
	case code == "126" || code == "127":
		return check.Fail(check.CheckUnknown, "%s, or a program that it needs, is missing or cannot be run. %s", args[0], said)
	case code != "":
		return check.Fail(check.CheckUnknown, "%s has exited with %s. %s", program, code, said)
	case errors.Is(err, errTimeout):
		return check.Fail(check.CheckUnknown, "%s has not ended within %s, and was killed. %s", program, p.Timeout, said)
	}
	return check.Fail(check.CheckUnknown, "%s could not be run: %v", program, err)
}

var errTimeout = errors.New("timeout")

// runCommand returns an empty code if the command has not ended by itself.
func (p *prober) runCommand(ctx context.Context, args ...string) (code, output string, err error) {
	if os.Geteuid() != 0 {
		return "", "", os.ErrPermission
	}
	dir, err := os.MkdirTemp(p.RunDir, "check-")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(dir)
	pipe, err := openPipe(filepath.Join(dir, "output"))
	if err != nil {
		return "", "", err
	}
	defer pipe.Close()
	read := make(chan string, 1)
	go func() {
		// Each ends at the pipe's deadline.
		start, _ := io.ReadAll(io.LimitReader(pipe, maxMessage))
		if more, _ := io.CopyN(io.Discard, pipe, maxOutput); more > 0 {
			start = start[:bytes.LastIndexAny(start, " \n")+1] // half a secret would not be recognised
		}
		read <- string(start)
	}()

	// The unit's name keeps a command from overlapping itself, whichever of the agent's processes runs it.
	var began time.Time
	for giveUp := time.Now().Add(2 * p.Timeout); ; {
		began = time.Now()
		err = p.Units.RunConfined(ctx, "nodegate-check-"+p.Name+".service", p.Timeout, append([]string{"/bin/sh", "-c", wrapper, dir}, args...)...)
		if !errors.Is(err, unit.ErrRunning) || began.After(giveUp) || !clock.Sleep(ctx, heldInterval/10) {
			break
		}
	}
	if err != nil && !errors.Is(err, unit.ErrRunning) && time.Since(began) >= p.Timeout {
		err = errTimeout
	}
	const drained = 20 * time.Millisecond
	_ = pipe.SetReadDeadline(time.Now().Add(drained)) // a pipe always takes a deadline
	content, _ := hostfs.Read(filepath.Join(dir, "code"))
	return strings.TrimSpace(string(content)), <-read, err
}

// openPipe opens a new FIFO for writing too, so that neither end has to wait for the other.
func openPipe(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}
