package telemetry

import (
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
)

// breakListener makes accept fail for good on this process's own socket at that port.
func breakListener(t *testing.T, port int) {
	t.Helper()
	for fd := range 1024 {
		name, _ := syscall.Getsockname(fd)
		if address, ok := name.(*syscall.SockaddrInet4); ok && address.Port == port {
			_ = syscall.Shutdown(fd, syscall.SHUT_RDWR)
			return
		}
	}
	t.Fatal("nothing listens on port ", port)
}

func freePort(t *testing.T) net.Listener {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = free.Close()
	return free
}

func TestIdleClientsDoNotKeepOthersOut(t *testing.T) {
	for name, request := range map[string]string{"keep-alive": "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n", "silent": "", "slow": "GET /"} {
		t.Run(name, func(t *testing.T) {
			s, address := NewServer("test"), freePort(t).Addr().String()
			defer s.Close()
			s.Listen(config.Metrics{Address: address})
			for range 2 * maxConnections {
				conn, err := net.Dial("tcp", address)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = conn.Close() })
				_, _ = conn.Write([]byte(request))
			}
			resp, err := (&http.Client{Timeout: 8 * time.Second}).Get("http://" + address + "/healthz")
			if err != nil {
				t.Fatal(err)
			}
			_ = resp.Body.Close()
		})
	}
}

func TestPortThatStopsServingIsReportedAndOpensAgain(t *testing.T) {
	free := freePort(t)
	s, settings := NewServer("test"), config.Metrics{Address: free.Addr().String()}
	defer s.Close()
	fault := s.Listen(settings)
	if fault.Applies() {
		t.Fatal(fault)
	}
	breakListener(t, free.Addr().(*net.TCPAddr).Port)
	for began := time.Now(); !fault.Applies() && time.Since(began) < 5*time.Second; time.Sleep(10 * time.Millisecond) {
		fault = s.Listen(settings)
	}
	if fault.Reason != check.MetricsUnavailable {
		t.Errorf("the failure is not reported: %v", fault)
	}
	resp, err := http.Get("http://" + settings.Address + "/healthz")
	if err != nil {
		t.Fatal("the port has not opened again: ", err)
	}
	_ = resp.Body.Close()
	if fault = s.Listen(settings); fault.Applies() {
		t.Errorf("the warning outlasts the failure: %v", fault)
	}
}
