package unit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"nodegate/internal/hostfs"
)

// maxOutput bounds the memory that a log with very long lines can take.
const maxOutput = 8 << 20

// JournalFunc returns the lines that journalctl prints with those arguments, newest first.
type JournalFunc func(ctx context.Context, args ...string) ([]string, error)

// Journal is the real JournalFunc. In a container it runs the host's own journalctl.
func Journal(root hostfs.Root) JournalFunc {
	return func(ctx context.Context, args ...string) ([]string, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		cmd := exec.CommandContext(ctx, "/bin/journalctl", slices.Concat([]string{"--quiet", "--no-pager", "--all", "--reverse"}, args)...)
		var complaint bytes.Buffer
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = "/", []string{}, &complaint, time.Second
		if root != "/" {
			cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: string(root)}
		}
		pipe, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return nil, err
		}
		output, readErr := io.ReadAll(io.LimitReader(pipe, maxOutput))
		if len(output) == maxOutput {
			cancel()
		}
		// A search that finds nothing also exits with 1, but says nothing.
		if err := errors.Join(readErr, cmd.Wait()); err != nil && len(output) == 0 && (complaint.Len() > 0 || ctx.Err() != nil) {
			return nil, fmt.Errorf("journalctl: %w %s", err, bytes.TrimSpace(complaint.Bytes()))
		}
		lines := strings.Split(string(output), "\n")
		return lines[:len(lines)-1], nil // what follows the last newline is empty, or has been cut off
	}
}

// Entry is one line of a log.
type Entry struct {
	Time time.Time
	// Program wrote the line, and Invocation identifies the unit's run. systemd's own lines about a run have the Program
	// "systemd".
	Program, Invocation, Text string
}

// Entries returns this boot's entries that the arguments select, oldest first. An indented line continues the previous
// entry.
func (f JournalFunc) Entries(ctx context.Context, args ...string) ([]Entry, error) {
	return f.EntriesOfAnyBoot(ctx, append(args, "--boot")...)
}

// EntriesOfAnyBoot is Entries, with those of earlier boots.
func (f JournalFunc) EntriesOfAnyBoot(ctx context.Context, args ...string) (entries []Entry, err error) {
	lines, err := f(ctx, append(args, "--output=json", "--output-fields=MESSAGE,SYSLOG_IDENTIFIER,INVOCATION_ID,_SYSTEMD_INVOCATION_ID")...)
	for _, line := range slices.Backward(lines) {
		var raw struct {
			Microseconds int64  `json:"__REALTIME_TIMESTAMP,string"`
			Text         string `json:"MESSAGE"`
			Program      string `json:"SYSLOG_IDENTIFIER"`
			About        string `json:"INVOCATION_ID"`
			During       string `json:"_SYSTEMD_INVOCATION_ID"`
		}
		if json.Unmarshal([]byte(line), &raw) != nil {
			continue // its message is not text
		}
		if n := len(entries); n > 0 && entries[n-1].Program == raw.Program && strings.TrimLeft(raw.Text, " \t") != raw.Text {
			entries[n-1].Text += "\n" + raw.Text
			continue
		}
		entries = append(entries, Entry{time.UnixMicro(raw.Microseconds), raw.Program, cmp.Or(raw.About, raw.During), raw.Text})
	}
	return entries, err
}
