package doctor

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"nodegate/internal/health"
	"nodegate/internal/kube"
)

func TestHungBackendIsNotTakenForAnMTU(t *testing.T) {
	good := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(good.Close)
	hung, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hung.Close() })
	for name, c := range map[string]struct {
		hangs func(connection int32, mtu int) bool
		size  int
	}{
		"one backend of two":   {func(n int32, _ int) bool { return n%2 == 0 }, 0},
		"one backend of three": {func(n int32, _ int) bool { return n%3 == 0 }, 0},
		"an MTU of 1410":       {func(_ int32, mtu int) bool { return mtu > 1410 }, 1400},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int32
			within := func(mtu int) kube.DialFunc {
				return func(ctx context.Context, network, _ string) (net.Conn, error) {
					backend := map[bool]net.Listener{false: good.Listener, true: hung}[c.hangs(connections.Add(1), mtu)]
					return new(net.Dialer).DialContext(ctx, network, backend.Addr().String())
				}
			}
			if size, _ := largestMTU(t.Context(), kube.Endpoint{URL: good.URL}, health.Network{Dial: within(9000), DialWithin: within}); size != c.size {
				t.Errorf("the size is %d, want %d", size, c.size)
			}
		})
	}
}
