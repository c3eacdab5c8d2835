package fetch

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestRedirectDoesNotPassTheURLOn(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Error(r.Referer())
		}
	}))
	defer other.Close()
	first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer first.Close()
	if err := Healthy(t.Context(), "/", first.URL+"?token=hunter2", "", time.Minute); err != nil {
		t.Error(err)
	}
}

func TestErrorRepeatsNeitherTheURLNorTheAnswer(t *testing.T) {
	for _, answer := range []string{"HTTP/1.1 302 Found\r\nLocation: http://[hunter2\r\n\r\n", "hunter2 hunter2\r\n\r\n", "HTTP/1.1 200 OK\r\nhunter2\r\n\r\n", ""} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = conn.Write([]byte(answer))
			_ = conn.Close()
		}))
		if err := Healthy(t.Context(), "/", server.URL+"/hunter2", "", time.Minute); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", answer, err)
		}
		server.Close()
	}
}
