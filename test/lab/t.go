package lab

import (
	"os"
	"time"
)

// T is the part of testing.TB that the lab uses, so that the demo can drive it too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
	Failed() bool
}

// patience bounds every wait. It is generous: how fast things happen is for the benchmarks to say.
// LAB_PATIENCE shortens it where failures are expected.
var patience = func() time.Duration {
	if d, err := time.ParseDuration(os.Getenv("LAB_PATIENCE")); err == nil {
		return d
	}
	return 2 * time.Minute
}()

// noteworthy waits are logged, so that a slow scenario shows where its time went.
const noteworthy = 20 * time.Second

// Eventually waits until ok holds.
func Eventually(t T, what string, ok func() bool) {
	t.Helper()
	if !waitFor(t, what, ok) {
		t.Fatalf("gave up waiting for: %s", what)
	}
}

func waitFor(t T, what string, ok func() bool) bool {
	t.Helper()
	began := time.Now()
	for asked := began; !ok(); asked = pause(asked) {
		if time.Since(began) > patience {
			return false
		}
	}
	if took := time.Since(began); took > noteworthy {
		t.Logf("waited %s for: %s", took.Round(time.Second), what)
	}
	return true
}

// pause waits longer after a question that took long. Most start a process, and would starve the hosts of a busy machine.
func pause(asked time.Time) (ended time.Time) {
	time.Sleep(min(max(100*time.Millisecond, 3*time.Since(asked)), 500*time.Millisecond))
	return time.Now()
}

// Symptom fails a scenario with something that an operator would see in the cluster or on the host.
// `make test-without-agent` accepts no other kind of failure.
func Symptom(t T, format string, args ...any) {
	t.Helper()
	t.Fatalf("symptom: "+format, args...)
}

// Prevents checks for all of d that a symptom does not show.
func Prevents(t T, d time.Duration, symptom string, shows func() bool) {
	t.Helper()
	if !holdsFor(d, func() bool { return !shows() }) {
		Symptom(t, "%s", symptom)
	}
}

// Ends waits until a symptom is over.
func Ends(t T, symptom string, over func() bool) {
	t.Helper()
	if !waitFor(t, "the end of: "+symptom, over) {
		Symptom(t, "%s", symptom)
	}
}

// Throughout checks that ok holds for all of d.
func Throughout(t T, d time.Duration, what string, ok func() bool) {
	t.Helper()
	if !holdsFor(d, ok) {
		t.Fatalf("did not hold: %s", what)
	}
}

func holdsFor(d time.Duration, ok func() bool) bool {
	for end := time.Now().Add(d); ok(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			return true
		}
	}
	return false
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// value unwraps a call's result: value(os.ReadFile(name))(t).
func value[V any](v V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		must(t, err)
		return v
	}
}
