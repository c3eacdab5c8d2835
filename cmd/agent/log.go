//go:build linux

package main

import (
	"cmp"
	"os"
	"path"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"nodegate/internal/hostfs"
)

// newLogger writes to stderr, which is what reaches Bottlerocket's console. If stderr is the journal, it sends the journal
// whole entries instead, so that they have the agent's name and their own priority, even from inside kubelet's unit.
func newLogger() *zap.Logger {
	encoding := zapcore.EncoderConfig{
		NameKey: "logger", LevelKey: "level", MessageKey: "message", ConsoleSeparator: " ",
		EncodeLevel: zapcore.CapitalLevelEncoder, EncodeTime: zapcore.ISO8601TimeEncoder,
	}
	toJournal, _ := journal.StderrIsJournalStream()
	if !toJournal {
		encoding.TimeKey = "time"
	}
	encoder := zapcore.NewConsoleEncoder(encoding)
	core := zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zapcore.InfoLevel)
	if toJournal {
		core = journalCore{Core: core, encoder: encoder, unit: ownUnit()}
	}
	return zap.New(core).Named("nodegate")
}

// journalCore falls back on its Core if the journal's socket does not take an entry.
type journalCore struct {
	zapcore.Core
	encoder zapcore.Encoder
	unit    string
}

func (c journalCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c journalCore) With(fields []zapcore.Field) zapcore.Core {
	c.Core, c.encoder = c.Core.With(fields), c.encoder.Clone()
	for _, field := range fields {
		field.AddTo(c.encoder)
	}
	return c
}

var priorities = map[zapcore.Level]journal.Priority{zapcore.InfoLevel: journal.PriInfo, zapcore.WarnLevel: journal.PriWarning}

// Write makes a journal field of each field that the text leaves out.
func (c journalCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	line, err := c.encoder.EncodeEntry(entry, fields)
	if err != nil {
		return err
	}
	defer line.Free()
	// The journal cannot look up the unit or the run of a process that has ended meanwhile, so they are named too.
	more := map[string]string{"SYSLOG_IDENTIFIER": "nodegate", "OBJECT_SYSTEMD_UNIT": c.unit, "INVOCATION_ID": os.Getenv("INVOCATION_ID")}
	for _, field := range fields {
		if field.Type == zapcore.SkipType && field.Key != "" {
			more[field.Key] = field.String
		}
	}
	if journal.Send(strings.TrimSuffix(line.String(), "\n"), cmp.Or(priorities[entry.Level], journal.PriErr), more) != nil {
		return c.Core.Write(entry, fields)
	}
	return nil
}

// ownUnit is empty outside a service.
func ownUnit() string {
	cgroups, _ := hostfs.Root("/").Process(os.Getpid()).Cgroups()
	for _, cgroup := range cgroups {
		if name := path.Base(strings.TrimSuffix(cgroup.Path, "/.control")); strings.HasSuffix(name, ".service") {
			return name
		}
	}
	return ""
}
