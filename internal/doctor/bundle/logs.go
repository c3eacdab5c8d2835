package bundle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"nodegate/internal/doctor"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

// A log repeats what its program was given: a pod's spec, a probe's output, a script's trace. Nothing marks the secrets
// among those, so a line is rebuilt from the parts that its program has worded, and the rest is left out.

var (
	// lastWords is how a Go program says why it ends.
	lastWords  = lazy.Regexp(`^(panic|fatal error|Error|nodegate|containerd): `)
	stackFrame = lazy.Regexp(`^(goroutine \d+ \[[\w ,]+\]:|[\w./*()\[\] -]+(\([\dxa-f{}?., ]*\))?\n\t\S+\.go:\d+.*)$`)
)

// log goes back beyond this boot, since what went wrong may have caused a reboot.
func (h Host) log(name, units string) func(context.Context) ([]file, error) {
	return func(ctx context.Context) ([]file, error) {
		if h.Journal == nil {
			return nil, doctor.ErrOutOfSight
		}
		entries, err := h.Journal.EntriesOfAnyBoot(ctx, "--unit="+units, "--lines=5000")
		var lines []string
		size := 0
		for _, entry := range slices.Backward(entries) {
			line := entry.Time.UTC().Format("2006-01-02T15:04:05.000000Z ") + entry.Program + ": " + kept(unit.ParseLine(entry)) + "\n"
			if size += len(line); size > maxFile {
				break
			}
			lines = append(lines, line)
		}
		if len(lines) == 0 {
			return nil, cmp.Or(err, errors.New("the journal has nothing of it"))
		}
		slices.Reverse(lines)
		return []file{{"logs/" + name + ".log", strings.Join(lines, ""), text}}, err
	}
}

func kept(l unit.Line) string {
	switch {
	case l.FromAgent() || stackFrame().MatchString(l.Text):
		return l.Text
	case !l.Structured && !l.FromSystemd() && !lastWords().MatchString(l.Text):
		return redact.Mark
	}
	said := doctor.OwnWords(l)
	for _, name := range []string{"networkReady", "kubeletVersion", "version"} {
		if value := l.Field(name); value != "" {
			said += ": " + redact.Prose(value)
		}
	}
	if l.Severe {
		said = "error: " + said
	}
	if strings.Trim(l.Pod, "/") != "" {
		said += " (pod " + l.Pod + ")"
	}
	return said
}
