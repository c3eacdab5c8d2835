package telemetry

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/exporter-toolkit/web"

	"nodegate/internal/check"
	"nodegate/internal/config"
)

const (
	// stalled is well above the longest time between two passes of the loop.
	stalled = time.Minute
	// maxConnections keeps the port from using up the descriptors that the gate needs.
	maxConnections = 32
)

// Server is the read-only HTTP port. Nothing that goes wrong with it affects the gate.
type Server struct {
	*Metrics
	// Live, if set, gives the status that `nodegate status` shows, which has more than the loop knows.
	Live    func() (Status, bool)
	updated atomic.Pointer[time.Time]

	settings config.Metrics
	http     *http.Server
	// ended receives the error with which http has stopped serving, once its port is closed.
	ended chan error
}

// NewServer returns a server that is not listening yet.
func NewServer(version string) *Server {
	return &Server{Metrics: NewMetrics(version)}
}

// Update is called by each pass of the loop, which is what /healthz vouches for.
func (s *Server) Update(status Status) {
	s.Metrics.Update(status)
	s.updated.Store(new(time.Now()))
}

// Listen opens the port, unless it is open with these settings already. It returns a warning if the port
// cannot be opened, or had stopped serving since the last call.
func (s *Server) Listen(settings config.Metrics) (fault check.Check) {
	if s.http != nil && settings == s.settings {
		select {
		case err := <-s.ended:
			fault = check.Warn(check.MetricsUnavailable, "the port stopped serving, and was opened again: %v", err)
		default:
			return check.Check{}
		}
	}
	s.Close()
	if settings.Address == config.MetricsOff {
		return check.Check{}
	}
	// Serving without the TLS or passwords that were asked for would be worse than not serving.
	if err := web.Validate(settings.WebConfigFile); err != nil {
		return check.Warn(check.MetricsUnavailable, "%s is not a valid web config; `nodegate validate` says why", settings.WebConfigFile)
	}
	listener, err := net.Listen("tcp", settings.Address)
	if err != nil {
		return check.Warn(check.MetricsUnavailable, "%v", err)
	}
	quiet := slog.New(slog.DiscardHandler) // a port scan should not fill the journal
	server := &http.Server{
		Handler: s.Handler(settings), ErrorLog: slog.NewLogLogger(quiet.Handler(), slog.LevelError), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, ConnState: keepNewest(),
	}
	server.SetKeepAlivesEnabled(false) // so a scraper's connection is never old enough for keepNewest to close
	ended := make(chan error, 1)
	s.settings, s.http, s.ended = settings, server, ended
	go func() {
		flags := &web.FlagConfig{WebConfigFile: &settings.WebConfigFile}
		err := web.Serve(listener, server, flags, quiet)
		_ = listener.Close()
		if _, accepting := errors.AsType[*net.OpError](err); !accepting {
			err = errors.New("its web config did not load") // the parser's error may quote a password's hash
		}
		ended <- err
	}()
	return fault
}

// keepNewest closes the oldest connection to make room for a new one, so that idle clients cannot keep others out.
// Only the goroutine that accepts connections reports StateNew.
func keepNewest() func(net.Conn, http.ConnState) {
	var newest []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		if state != http.StateNew {
			return
		}
		if newest = append(newest, conn); len(newest) > maxConnections {
			oldest := newest[0]
			newest = slices.Delete(newest, 0, 1)
			go func() { _ = oldest.Close() }() // closing a TLS connection can block
		}
	}
}

// Close closes the port.
func (s *Server) Close() {
	if s.http != nil {
		_ = s.http.Close()
		s.http = nil
	}
}

// Handler serves the routes.
func (s *Server) Handler(settings config.Metrics) http.Handler {
	shownTo := func(r *http.Request, status Status) Status {
		if trusts(r, settings) {
			return status
		}
		return status.public()
	}
	mux := http.NewServeMux()
	// Compression would cost more memory than the few kilobytes are worth.
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		updated := s.updated.Load()
		answer(w, updated == nil || time.Since(*updated) < stalled, "the loop has stalled")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if status := s.status.Load(); status == nil {
			answer(w, false, "starting")
		} else {
			answer(w, !status.Phase.Holding(), shownTo(r, *status).Summary)
		}
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		status := s.status.Load()
		if status == nil {
			answer(w, false, "starting")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if s.Live != nil {
			if live, running := s.Live(); running {
				live.Platform, live.Awaiting, live.Observed = status.Platform, status.Awaiting, status.Observed // the file lacks what the summary needs
				status = &live
			}
		}
		_ = json.NewEncoder(w).Encode(shownTo(r, *status)) // it fails only if the client has gone
	})
	return mux
}

func answer(w http.ResponseWriter, ok bool, otherwise string) {
	if !ok {
		http.Error(w, otherwise, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
