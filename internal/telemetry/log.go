package telemetry

import (
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// Logger logs a check when its reason changes, not at each probe.
type Logger struct {
	log      *zap.Logger
	reminder time.Duration

	reasons map[check.Name]check.Reason
	// phases are the real phase and the observed phase.
	phases       [2]gate.Phase
	summarizedAt time.Duration
}

// NewLogger returns a logger that repeats a hold's summary after each reminder.
func NewLogger(log *zap.Logger, reminder time.Duration) *Logger {
	return &Logger{log: log, reminder: reminder, reasons: map[check.Name]check.Reason{}}
}

// Write logs what is new.
func (l *Logger) Write(s Status, changes Changes, now clock.Instant) {
	for _, note := range changes.Notes {
		l.log.Info(note.Message)
	}
	for _, ended := range changes.Ended {
		l.logEnd(ended)
	}
	for _, ended := range changes.Observed {
		l.log.Info(ObservedEntry(ended.Kind, ended.Hold).Line())
	}
	for _, c := range s.Checks {
		l.logChange(c)
	}
	if phases := [2]gate.Phase{s.Phase, s.Would().Phase}; phases != l.phases {
		l.phases, l.summarizedAt = phases, now.Up
		l.log.Info(s.Summary, zap.String("phase", string(s.Phase)))
	} else if len(s.Awaiting) > 0 && s.Phase.Holding() && now.Up-l.summarizedAt >= l.reminder {
		l.summarizedAt = now.Up
		l.about(s.Awaiting[0], withRemedy(s.Summary, s.Awaiting[0]))
	}
}

// about logs a line about a check, as a warning if that has found something.
// The two fields are for the journal. The text leaves them out, since it has their values already.
func (l *Logger) about(c check.Check, message string) {
	level := zapcore.InfoLevel
	if c.Faulty() || c.Warning {
		level = zapcore.WarnLevel
	}
	l.log.Log(level, message, journalFields(c)...)
}

func journalFields(c check.Check) []zap.Field {
	return []zap.Field{{Key: "NODEGATE_CHECK", Type: zapcore.SkipType, String: string(c.Name)}, {Key: "NODEGATE_REASON", Type: zapcore.SkipType, String: string(c.Reason)}}
}

// withRemedy puts the remedy into the message. As a field it would be escaped, and its commands could not be pasted.
func withRemedy(message string, c check.Check) string { return message + "; remedy: " + c.Remedy }

func (l *Logger) logEnd(ended gate.EndedHold) {
	line := HoldEntry(ended.Kind, ended.Hold).Line()
	if ended.Outcome == gate.Passed || ended.Outcome == gate.Superseded {
		l.log.Info(line)
		return
	}
	l.log.Warn(line)
	for _, c := range ended.Awaiting {
		l.log.Warn(withRemedy("still failing: "+c.String(), c), journalFields(c)...)
	}
}

func (l *Logger) logChange(c check.Check) {
	last := l.reasons[c.Name]
	if c.Reason == check.NotChecked || c.Reason == last {
		return
	}
	if c.Faulty() || c.Warning {
		l.about(c, withRemedy(c.String(), c))
	} else if last != "" || !c.OK {
		l.about(c, c.String())
	}
	l.reasons[c.Name] = c.Reason
}
