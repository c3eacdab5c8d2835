package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"
)

// Serve answers Prometheus's http_sd until ctx ends. While it answers with an error, Prometheus keeps the targets that it has.
func (s *Source) Serve(ctx context.Context, listener net.Listener, warn func(error)) error {
	go s.Follow(ctx)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /targets", func(w http.ResponseWriter, _ *http.Request) {
		targets, err := s.Targets()
		if err != nil {
			warn(err)
			http.Error(w, "the management cluster cannot be read; this server's log says why", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(targets) // the client has gone
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
