package output

import (
	"context"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

// Log logs a check when its reason changes, not at each probe. During a hold, it repeats the summary after each reminder.
func Log(log *zap.Logger, reminder time.Duration) Output {
	return (&logger{log: log, reminder: reminder, reasons: map[check.Name]check.Reason{}}).apply
}

type logger struct {
	log      *zap.Logger
	reminder time.Duration

	reasons map[check.Name]check.Reason
	// phases are the real one and the observed one.
	phases       [2]gate.Phase
	summarizedAt time.Duration
}

func (l *logger) apply(_ context.Context, pass Pass) Result {
	for _, note := range pass.Notes {
		l.log.Info(note.Message)
	}
	for _, ended := range pass.Ended {
		l.logEnd(ended)
	}
	for _, ended := range pass.Observed {
		l.log.Info(telemetry.ObservedEntry(ended.Kind, ended.Hold).Line())
	}
	s := pass.Status
	for _, c := range s.Checks {
		l.logChange(c)
	}
	if phases := [2]gate.Phase{s.Phase, s.Would().Phase}; phases != l.phases {
		l.phases, l.summarizedAt = phases, pass.Now.Up
		l.log.Info(s.Summary, zap.String("phase", string(s.Phase)))
	} else if len(s.Awaiting) > 0 && s.Phase.Holding() && pass.Now.Up-l.summarizedAt >= l.reminder {
		l.summarizedAt = pass.Now.Up
		l.log.Info(s.Summary, zap.String("phase", string(s.Phase)), zap.String("remedy", s.Awaiting[0].Remedy))
	}
	return Result{}
}

func (l *logger) logEnd(ended gate.EndedHold) {
	line := telemetry.HoldEntry(ended.Kind, ended.Hold).Line()
	if ended.Outcome == gate.Passed || ended.Outcome == gate.Superseded {
		l.log.Info(line)
		return
	}
	l.log.Warn(line)
	for _, c := range ended.Awaiting {
		l.log.Warn("still failing: "+c.String(), zap.String("remedy", c.Remedy))
	}
}

func (l *logger) logChange(c check.Check) {
	last := l.reasons[c.Name]
	if c.Reason == check.NotChecked || c.Reason == last {
		return
	}
	if c.Faulty() || c.Warning {
		l.log.Warn(c.String(), zap.String("remedy", c.Remedy))
	} else if last != "" || !c.OK {
		l.log.Info(c.String())
	}
	l.reasons[c.Name] = c.Reason
}
