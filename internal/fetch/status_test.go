package fetch

import (
	"net/http"
	"net/http/httptest"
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
