package doctor

import (
	"slices"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/stuck"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

// This file lists what is wrong, whether or not a rule knows it: each stuck pod, and each error that kubelet keeps repeating.

// listPod adds a pod to the symptoms. Pods with the same error share one.
func (j *judge) listPod(p stuck.Pod, c check.Check) {
	cause := stuck.CauseOf(strings.ReplaceAll(c.Message, p.Name, ""))
	if _, listed := j.symptomOf[cause]; !listed {
		j.symptomOf[cause] = len(j.symptoms)
		j.symptoms = append(j.symptoms, telemetry.Symptom{Message: c.Message})
	}
	symptom := &j.symptoms[j.symptomOf[cause]]
	symptom.Pods = append(symptom.Pods, p.Name)
}

// repetition is the lines with one cause. Lines that come together count once, since each caller logs an error again.
type repetition struct {
	latest unit.Line
	times  int
	pause  time.Duration
	// ofPod says that the error is a pod's, and so is listed with that pod if it still matters.
	ofPod bool
}

// repeatedErrors lists the errors that kubelet has logged three times or more and has not stopped logging, the most frequent first.
func (e *Evidence) repeatedErrors() (repeated []telemetry.Symptom) {
	const together, margin = time.Second, 5 * time.Second
	var found []*repetition
	byCause := map[string]*repetition{}
	for _, l := range e.kubelet.presentRun().only(func(l unit.Line) bool { return l.Severe }) {
		cause := stuck.CauseOf(l.Said())
		if byCause[cause] == nil {
			byCause[cause] = &repetition{}
			found = append(found, byCause[cause])
		}
		r := byCause[cause]
		r.ofPod = r.ofPod || l.Message == stuck.SyncFailed
		if pause := l.Time.Sub(r.latest.Time); pause >= together {
			r.latest, r.times, r.pause = l, r.times+1, pause
		}
	}
	slices.SortStableFunc(found, func(a, b *repetition) int { return b.times - a.times })
	for _, r := range found {
		listed := r.ofPod || slices.ContainsFunc(e.stuck, func(p stuck.Pod) bool { return strings.Contains(r.latest.Text, p.UID) })
		if goesOn := e.now.Sub(r.latest.Time) < 2*r.pause+margin; r.times >= 3 && goesOn && !listed { // a back-off doubles
			repeated = append(repeated, telemetry.Symptom{Message: check.Tidy(e.quote(OwnWords(r.latest))), Times: r.times})
		}
	}
	return repeated
}
