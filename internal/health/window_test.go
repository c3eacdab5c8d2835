package health

import (
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
)

var gating = Rule{Mode: GatingJoin, APIServer: config.Default().APIServer}

func TestWindowStartsWhenTheFaultIsKnownToHaveEnded(t *testing.T) {
	good := Sample{Start: 11 * time.Second, End: 11 * time.Second, Result: check.Pass(check.Endpoint, "")}
	for reason, want := range map[check.Reason]time.Duration{check.Timeout: 11 * time.Second, check.ConnectionReset: 12 * time.Second} {
		w, _ := Window{}.Add(Sample{Start: 10 * time.Second, End: 12 * time.Second, Result: check.Fail(reason, "")}, gating)
		if w, _ = w.Add(good, gating); w.First != want {
			t.Errorf("after %s the run starts at %s, want %s", reason, w.First, want)
		}
	}
}

func TestTimeInWhichTheKeptConnectionHungDoesNotCount(t *testing.T) {
	w, _ := Window{}.Add(Sample{End: longestProbe, OnKept: true, Result: check.Fail(check.Timeout, "")}, gating)
	if w, _ = w.Add(Sample{Start: time.Second, End: time.Second, Result: check.Pass(check.Endpoint, "")}, gating); w.First != longestProbe {
		t.Errorf("the run starts at %s", w.First)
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
