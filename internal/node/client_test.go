package node

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/kube"
	"nodegate/internal/worker"
	"nodegate/test/certs"
	"nodegate/test/fixture"
)

type countedConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// quietAPIServer speaks HTTP/2, and has no Node.
func quietAPIServer(t *testing.T) (kube.Endpoint, kube.DialFunc) {
	pair, _ := certs.SelfSigned(time.Now(), net.IPv4(192, 0, 2, 1))
	certificate, _ := tls.X509KeyPair(pair.Cert, pair.Key)
	listener := fixture.NewListener()
	server := &http.Server{TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !r.URL.Query().Has("watch") {
			_, _ = w.Write([]byte(`{}`))
			return
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { _ = server.Close() })
	return kube.Endpoint{URL: "https://192.0.2.1", CA: string(pair.Cert)}, listener.Dial
}

func TestWatchIsPingedOftenOnlyDuringAHold(t *testing.T) {
	for holdActive, want := range map[bool]int32{true: 120, false: 20} {
		fixture.Bubble(t, func(t *testing.T) {
			endpoint, dial := quietAPIServer(t)
			var writes atomic.Int32
			target := Target{Endpoint: endpoint, Name: "n", Urgent: holdActive}
			client, err := NewClient(t.Context(), target, func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				return countedConn{conn, &writes}, err
			})
			if err != nil {
				t.Fatal(err)
			}
			go client.Watch(t.Context(), func(*kube.Node, error) {})
			time.Sleep(time.Second)
			writes.Store(0)
			time.Sleep(10 * time.Minute)
			if got := writes.Load(); got != want {
				t.Errorf("with Urgent=%v, %d pings in ten minutes, want %d", holdActive, got, want)
			}
		})
	}
}

func TestShortHoldsConnectionOutlastsKubeletsBurst(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		endpoint, dial := quietAPIServer(t)
		var dials atomic.Int32
		m := NewMonitor(func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			return dial(ctx, network, address)
		}, worker.NewSignal(), func() {})
		for second := range 60 {
			m.SetTarget(t.Context(), Target{Endpoint: endpoint, Name: "n", Urgent: second < 2})
			if time.Sleep(time.Second); second <= 30 && dials.Load() != 1 {
				t.Fatalf("%d connections after %d s", dials.Load(), second)
			}
		}
		if dials.Load() != 2 || m.State().Client.Urgent {
			t.Fatalf("after %d connections, the watch still pings as in a hold", dials.Load())
		}
	})
}
