package providerid

import (
	"os"
	"syscall"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
	"nodegate/internal/worker"
	"nodegate/test/fixture"
)

// A FIFO whose writer is silent stands in for a file on a mount that hangs.
func TestSourceThatHangsIsAFaultUntilItAnswers(t *testing.T) {
	t.Parallel()
	root, wake := fixture.Tree(t, nil), worker.NewSignal()
	if err := syscall.Mkfifo(root.Path("/id"), 0o600); err != nil {
		t.Fatal(err)
	}
	writer, err := os.OpenFile(root.Path("/id"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	owner := NewOwner(record.Disk(t.TempDir()), nil, wake)
	owner.SetTarget(t.Context(), Target{Resolver: Resolver{Root: root, Facts: Facts{NodeName: "n"}, Settings: provider.Settings{Name: "static", File: "/id"}}})
	next := func() check.Check {
		select {
		case <-wake:
		case <-time.After(time.Minute):
		}
		id, _ := owner.Resolution()
		return id.Check
	}
	if c := next(); c.Reason != check.IDSourceUnavailable {
		t.Fatal(c)
	}
	_, _ = writer.WriteString("acme://7")
	_ = writer.Close()
	if c := next(); !c.OK {
		t.Fatal(c)
	}
}
