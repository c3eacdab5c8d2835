package health

import (
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
)

var gating = Rule{Mode: Holding, APIServer: config.Default().APIServer}

func TestWindowStartsWhenTheFaultIsKnownToHaveEnded(t *testing.T) {
	w, _ := Window{}.Add(Sample{Start: 10 * time.Second, End: 12 * time.Second, Result: check.Fail(check.Timeout, "")}, gating)
	// This probe began in the hang.
	if w, _ = w.Add(Sample{Start: 11 * time.Second, End: 14 * time.Second, Result: check.Pass(check.Endpoint, "")}, gating); w.First != 14*time.Second {
		t.Errorf("the run starts at %s", w.First)
	}
}

func TestPauseInTheMiddleOfAProbeIsAGap(t *testing.T) {
	w, _ := Window{}.Add(Sample{Result: check.Pass(check.Endpoint, "")}, gating)
	if _, restart := w.Add(Sample{Start: time.Second, End: time.Minute, Result: check.Pass(check.Endpoint, "")}, gating); restart.Reason != check.SamplingGap {
		t.Error(restart)
	}
}

func TestEvidenceAboutAnotherServerDoesNotCount(t *testing.T) {
	var w Window
	for second := range 20 {
		up := time.Duration(second) * time.Second
		sample := Sample{Start: up, End: up, Result: check.Pass(check.Endpoint, "")}
		if second == 19 {
			sample.ServerIdentity = "other"
		}
		w, _ = w.Add(sample, gating)
	}
	if c := w.Check(check.Endpoint, 19*time.Second, gating); c.Reason != check.PathChanged {
		t.Fatal(c)
	}
}
