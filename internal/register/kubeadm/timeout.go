package kubeadm

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"nodegate/internal/clock"
	"nodegate/internal/hostfs"
)

// extension is how far ahead the start timeout is kept. A `wait` that is frozen times out that much later, and runs again.
const extension = 30 * time.Second

// holdDropIn takes effect only if someone reloads systemd during a hold. A reload forgets every extension,
// and would at once fail a start that has outlasted kubelet's own timeout.
const holdDropIn = "/run/systemd/system/kubelet.service.d/zz-nodegate-hold.conf"

// ExtendStart keeps kubelet's start from timing out until done is called.
// The operator's TimeoutStartSec still applies to each of their own steps.
func (p *PreStart) ExtendStart(ctx context.Context) (done func()) {
	const content = "# Written by nodegate while it holds kubelet's start, and removed afterwards.\n[Service]\nTimeoutStartSec=infinity\n"
	// Without the drop-in, a reload makes systemd start kubelet again, and the hold carries on.
	_ = hostfs.Replace(p.Root.Path(holdDropIn), []byte(content), 0o644)
	ctx, cancel := context.WithCancel(ctx)
	var extending sync.WaitGroup
	extending.Go(func() {
		for again := true; again; again = clock.Sleep(ctx, time.Second) {
			_, _ = daemon.SdNotify(false, fmt.Sprint("EXTEND_TIMEOUT_USEC=", extension.Microseconds())) // does nothing outside systemd
		}
	})
	return func() {
		cancel()
		extending.Wait()
		_ = p.remove(holdDropIn) // the next start tries again
	}
}
