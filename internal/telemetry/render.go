package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// Style says whether text is coloured.
type Style struct{ Colour bool }

const (
	red, green, yellow, bold = "31", "32", "33", "1"

	shownHistory, shownSymptoms = 20, 8
	barWidth                    = 30
)

func (st Style) paint(code, text string) string {
	if !st.Colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Status is the text of `nodegate status`.
func (st Style) Status(s Status) string {
	var b strings.Builder
	id := cmp.Or(s.ProviderID, "none")
	if s.ProviderID != "" && !s.Recorded {
		id += " (not recorded yet)"
	}
	fmt.Fprintf(&b, "Phase:       %s\nSummary:     %s\nNode:        %s (%s)\nProviderID:  %s\n",
		st.paint(bold, string(s.Phase)), s.Summary, s.NodeName, s.Situation, id)
	if w := s.Window; w != nil {
		fmt.Fprintf(&b, "Window:      %s\n", w.bar())
	}
	for _, hold := range s.Holds {
		if hold.RemainingSeconds > 0 {
			fmt.Fprintf(&b, "Deadline:    in %s (held for %s)\n", seconds(hold.RemainingSeconds), seconds(hold.Seconds))
		}
	}
	for _, hold := range s.Would().Holds {
		fmt.Fprintf(&b, "Observed:    %s\n", hold.Observed())
	}
	b.WriteString("\n")
	for _, c := range s.Checks {
		st.check(&b, c)
	}
	if len(s.History) > 0 {
		b.WriteString("\nHistory:\n")
		if hidden := len(s.History) - shownHistory; hidden > 0 {
			fmt.Fprintf(&b, "  (%d earlier entries are in `nodegate status -o json`)\n", hidden)
		}
	}
	for _, e := range s.History[max(0, len(s.History)-shownHistory):] {
		fmt.Fprintf(&b, "  %s  %-14s %s: %s\n", e.Time.UTC().Format(time.RFC3339), e.Kind, e.Reason, e.Line())
	}
	return b.String()
}

// Progress is one line for `nodegate status --watch`.
func (st Style) Progress(s Status) string {
	if s.Window == nil {
		return s.Summary + "\n"
	}
	return s.Window.bar() + "  " + s.Summary + "\n"
}

func (w Window) bar() string {
	filled := int(barWidth * min(1, w.StableSeconds/w.RequiredSeconds))
	return fmt.Sprintf("[%s%s] %.0fs of %s", strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled),
		min(w.StableSeconds, w.RequiredSeconds), seconds(w.RequiredSeconds))
}

// Diagnosis is the text of `nodegate doctor`: causes, then warnings, then what passed and what was not checked.
func (st Style) Diagnosis(s Status) string {
	var b strings.Builder
	for _, c := range s.Causes {
		st.check(&b, c)
	}
	if len(s.Causes) == 0 {
		b.WriteString(st.paint(green, verdict(s)) + "\n")
	}
	var passed []string
	hidden := -len(s.Causes)
	for _, c := range s.Checks {
		switch {
		case c.Warning:
			st.check(&b, c)
		case c.OK:
			passed = append(passed, string(c.Name))
		default:
			hidden++
		}
	}
	writeSymptoms(&b, s.Symptoms)
	if id := s.Check(check.ProviderID); id.OK && !id.Warning {
		fmt.Fprintf(&b, "\nProviderID: %s.", id.Message)
	}
	if len(passed) > 0 {
		fmt.Fprintf(&b, "\nPassed: %s.", strings.Join(passed, ", "))
	}
	if hidden > 0 {
		fmt.Fprintf(&b, "\nNot shown, since they follow from the above or are not due yet: %d.", hidden)
	}
	for _, gap := range s.NotChecked {
		fmt.Fprintf(&b, "\nNot checked: %s: %s.", gap.What, gap.Why)
	}
	b.WriteString("\nNever checked: traffic between pods, and from the control plane to kubelet.")
	for _, hold := range s.Would().Holds {
		fmt.Fprintf(&b, "\nObserved: %s.", hold.Observed())
	}
	fmt.Fprintf(&b, "\nPhase: %s (%s).\n", s.Phase, s.Situation)
	return b.String()
}

// writeSymptoms leaves out a pod that is on the page already.
func writeSymptoms(b *strings.Builder, symptoms []Symptom) {
	var pods, repeated []string
	for _, symptom := range symptoms {
		switch others := len(symptom.Pods) - 1; {
		case others < 0:
			repeated = append(repeated, fmt.Sprintf("%d times: %s", symptom.Times, symptom.Message))
		case others > 0:
			pods = append(pods, fmt.Sprintf("%s (and %d more like it)", symptom.Message, others))
		case !strings.Contains(b.String(), symptom.Message):
			pods = append(pods, symptom.Message)
		}
	}
	writeList(b, "Pods that should run and do not", pods)
	writeList(b, "Errors that kubelet keeps repeating", repeated)
}

func writeList(b *strings.Builder, heading string, lines []string) {
	if hidden := len(lines) - shownSymptoms; hidden > 0 {
		lines = append(lines[:shownSymptoms], fmt.Sprintf("(%d more are in `nodegate doctor -o json`)", hidden))
	}
	if len(lines) > 0 {
		fmt.Fprintf(b, "\n%s:\n  %s\n", heading, strings.Join(lines, "\n  "))
	}
}

// verdict is the first line when there is no cause to show.
func verdict(s Status) string {
	switch {
	case s.Situation == gate.Unconfigured:
		return "This host has not joined a cluster. The checks that can be made ahead of a join have passed."
	case slices.ContainsFunc(s.Symptoms, func(symptom Symptom) bool { return len(symptom.Pods) > 0 }):
		return "No fault of the node was found, but not every pod runs."
	case len(s.NotChecked) > 0:
		return "The checks that could be made have passed. Some could not be made."
	}
	return "No fault found."
}

func (st Style) check(b *strings.Builder, c check.Check) {
	label, colour := "FAIL", red
	switch {
	case c.Warning:
		label, colour = "warn", yellow
	case c.OK:
		fmt.Fprintf(b, "%s  %-14s %s\n", st.paint(green, "ok  "), c.Name, c.Message)
		return
	case !c.Faulty():
		label, colour = "wait", yellow
	}
	fmt.Fprintf(b, "%s  %-14s %s: %s\n%21sremedy: %s\n", st.paint(colour, label), c.Name, c.Reason, c.Message, "", c.Remedy)
}
