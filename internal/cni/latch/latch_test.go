package latch

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/unit"
	"nodegate/test/fixture"
)

// masked lists the units that do not start. The timer's own behaviour is tested in the lab.
type masked []string

func (m masked) Stop(context.Context, string) error { return nil }

func (m masked) Run(context.Context, string, ...string) error { return errors.New("not in this test") }

func (m masked) RunAfter(context.Context, string, time.Duration, ...string) error {
	return errors.New("not in this test")
}

func (m masked) Start(_ context.Context, unit string) error {
	if slices.Contains(m, unit) {
		return errors.New("masked")
	}
	return nil
}

func host(t *testing.T, units masked) Latch {
	return Latch{Root: fixture.Tree(t, map[string]string{"/var/lib/nodegate/state.json": "", "/net.d/a": "", "/net d/a": ""}), Dir: "/net.d", Timer: Guard{units}}
}

func TestLatchIsValidJSONThatIsNoConfig(t *testing.T) {
	l := host(t, nil)
	if err := l.Place(t.Context(), gate.Policy{Timeout: time.Minute}); err != nil {
		t.Fatal(err)
	}
	var keys map[string]string
	text, _ := l.Root.Read(l.Status().Path)
	if err := json.Unmarshal(text, &keys); err != nil || keys["remove"] == "" || keys["name"]+keys["type"]+keys["plugins"] != "" {
		t.Fatalf("%v: %s", err, text)
	}
}

func TestNoLatchWithoutSomethingToRemoveIt(t *testing.T) {
	for name, c := range map[string]struct {
		units masked
		dir   string
	}{
		"no timer":            {masked{unit.Guard}, "/net.d"},
		"no daemon":           {masked{unit.Daemon}, "/net.d"},
		"a path for no shell": {nil, "/net d"},
		"a file in the way":   {nil, "/net.d/a"},
	} {
		l := host(t, c.units)
		l.Dir = c.dir
		if err := l.Place(t.Context(), gate.Policy{Timeout: time.Minute}); err == nil || l.Status().State != gate.NoLatch || l.Root.Exists(c.dir+"/"+Name) {
			t.Errorf("%s: %v, %+v", name, err, l.Status())
		}
	}
}

func TestLatchMakesItsDirectoryAndSaysWhenItGoes(t *testing.T) {
	for want, policy := range map[string]gate.Policy{
		"after 1m0s": {Timeout: time.Minute}, "after 4m0s": {Timeout: time.Hour}, "hold.onTimeout is fail": {Timeout: time.Minute, FailOnTimeout: true},
	} {
		l := host(t, nil)
		l.Dir = "/gone/net.d"
		err := l.Place(t.Context(), policy)
		if text, _ := l.Root.Read(l.Dir + "/" + Name); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s: %v: %s", want, err, text)
		}
	}
}

func TestRenewalIsALease(t *testing.T) {
	l := host(t, nil)
	err := errors.Join(l.Place(t.Context(), gate.Policy{Timeout: time.Second}), l.Renew(t.Context()))
	if left := time.Until(l.Status().Expires); err != nil || left < Limit/2 || left > Limit+time.Second {
		t.Fatal(left, err)
	}
	if err := errors.Join(l.Remove(t.Context()), l.Renew(t.Context())); err != nil || l.Status().State != gate.NoLatch {
		t.Fatal(l.Status(), err)
	}
}

// timers has the transient timers that run, with their delays.
type timers struct {
	masked
	running map[string]time.Duration
}

func (u timers) RunAfter(_ context.Context, timer string, delay time.Duration, _ ...string) error {
	u.running[timer] = delay
	return nil
}

func (u timers) Stop(_ context.Context, unit string) error {
	delete(u.running, unit)
	return nil
}

func TestRenewalReplacesATransientTimer(t *testing.T) {
	units := timers{running: map[string]time.Duration{}}
	l := Latch{Root: fixture.Tree(t, map[string]string{"/run/a": ""}), Dir: "/net.d", Timer: Transient{units}}
	err := errors.Join(l.Place(t.Context(), gate.Policy{Timeout: time.Second}), l.Renew(t.Context()))
	if delay := units.running[Transient{}.unit(l.Status().Expires)]; err != nil || len(units.running) != 1 || delay < Limit/2 || delay > Limit {
		t.Fatal(units.running, err)
	}
	if err := l.Remove(t.Context()); err != nil || len(units.running) != 0 || l.Status().State != gate.NoLatch {
		t.Fatal(units.running, l.Status(), err)
	}
}

func TestNoLatchWithoutATransientTimer(t *testing.T) {
	l := Latch{Root: fixture.Tree(t, map[string]string{"/run/a": ""}), Dir: "/net.d", Timer: Transient{masked{}}}
	if err := l.Place(t.Context(), gate.Policy{Timeout: time.Minute}); err == nil || l.Status().State != gate.NoLatch {
		t.Fatal(l.Status(), err)
	}
}

func TestSymlinkUnderTheLatchsNameIsNotFollowed(t *testing.T) {
	for _, name := range []string{Name, Name + renamed} {
		l := host(t, nil)
		fixture.Write(t, l.Root, "/net.d/"+name, "-> /absent")
		if err := l.Place(t.Context(), gate.Policy{Timeout: time.Minute}); err != nil || l.Root.Exists("/absent") {
			t.Errorf("%s: %v; whether the link's target was written: %v", name, err, l.Root.Exists("/absent"))
		}
		_ = os.Remove(l.Root.Entry("/net.d/" + name))
		fixture.Write(t, l.Root, "/net.d/"+name, "-> /net.d/a")
		if err := l.Remove(t.Context()); err != nil || !l.Root.Exists("/net.d/a") || l.Root.Exists("/net.d/"+name) {
			t.Errorf("%s: %v; whether the link's target is there: %v", name, err, l.Root.Exists("/net.d/a"))
		}
	}
}
