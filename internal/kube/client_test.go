package kube

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c, err := NewClient(t.Context(), Endpoint{URL: server.URL, CA: string(ca), Token: "SECRET"}, nil, true)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func refuse(w http.ResponseWriter, code int, reason, message string) {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%q}`,
		code, reason, message)
}

func TestErrorsShowNeitherTheTokenNorAStrangersReply(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/proxy" {
			http.Error(w, "anything", http.StatusBadGateway)
			return
		}
		refuse(w, http.StatusForbidden, "Forbidden", "not for "+r.Header.Get("Authorization"))
	})
	for path, want := range map[string]string{"/proxy": "answered 502", "/api": "not for Bearer [token]"} {
		_, err := Read[Node](t.Context(), c.Request(http.MethodGet, path))
		if got := c.Describe(err); got != want || Denied(err) != (path == "/api") {
			t.Errorf("%s: %q", path, got)
		}
	}
}

func TestWatchFollowsAnObjectAndListsAgainAfterAnError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Get("fieldSelector") != "metadata.name=n":
			refuse(w, http.StatusForbidden, "Forbidden", "not this node's")
		case query.Get("watch") == "":
			fmt.Fprint(w, `{"metadata":{"resourceVersion":"7"},"items":[{"spec":{"providerID":"listed"}}]}`)
		case query.Get("resourceVersion") == "7":
			fmt.Fprint(w, `{"type":"MODIFIED","object":{"spec":{"providerID":"changed"}}}
				{"type":"DELETED","object":{}} {"type":"ERROR","object":{"message":"too old"}}`)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	want := []string{"listed", "changed", "absent", "too old", "listed"}
	var got []string
	Watch(ctx, c, "/api/v1/nodes", "n", func(n *Node, err error) {
		switch {
		case err != nil:
			got = append(got, err.Error())
		case n == nil:
			got = append(got, "absent")
		default:
			got = append(got, n.Spec.ProviderID)
		}
		if len(got) == len(want) {
			cancel()
		}
	})
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestEventThatIsPostedTwiceIsStoredOnce(t *testing.T) {
	var stored sync.Map
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var event coreEvent
		_ = json.NewDecoder(r.Body).Decode(&event)
		if _, exists := stored.LoadOrStore(event.Metadata.Name, event.Reason); exists {
			refuse(w, http.StatusConflict, "AlreadyExists", "exists")
		}
	})
	now := time.Now()
	for _, reason := range []string{"Held", "Held", "Passed"} {
		if err := c.Post(t.Context(), Reference{Kind: "Node", Name: "n"}, Event{Time: now, Reason: reason}); err != nil {
			t.Error(err)
		}
	}
	var reasons []string
	for _, reason := range stored.Range {
		reasons = append(reasons, fmt.Sprint(reason))
	}
	if slices.Sort(reasons); !slices.Equal(reasons, []string{"Held", "Passed"}) {
		t.Error(reasons)
	}
}

func TestNoCredentialIsSentWithoutTLS(t *testing.T) {
	for url, want := range map[string]string{"http://vip": "", "https://vip": "Bearer SECRET"} {
		if got, err := authorize(t.Context(), Endpoint{URL: url, Token: "SECRET"}); got != want || err != nil {
			t.Errorf("%s: %q, %v", url, got, err)
		}
	}
}

func TestCredentialDoesNotFollowARedirectToAnotherServer(t *testing.T) {
	other := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error(r.Header) }))
	defer other.Close()
	c := serve(t, http.RedirectHandler(other.URL+"/login?state=SECRET", http.StatusFound).ServeHTTP)
	if _, err := Read[Node](t.Context(), c.Request(http.MethodGet, "/api")); err == nil || c.Describe(err) != "answered 302" {
		t.Error(err)
	}
}
