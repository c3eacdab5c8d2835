package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// NodeEvent is one watch event, with the time at which the lab saw it.
type NodeEvent struct {
	Type   string
	Object corev1.Node
	Seen   time.Time
}

type nodeHistory struct {
	mu     sync.Mutex
	events map[string][]NodeEvent
}

// watchNodes records every version of every Node. After a break it resumes where it was.
func watchNodes(t T, api *apiClient) *nodeHistory {
	h := &nodeHistory{events: map[string][]NodeEvent{}}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	go func() {
		for version := ""; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if resp, err := api.open(ctx, http.MethodGet, "/api/v1/nodes?watch=1&resourceVersion="+version, ""); err == nil {
				version = h.record(json.NewDecoder(resp.Body), version)
				_ = resp.Body.Close()
			}
		}
	}()
	return h
}

func (h *nodeHistory) record(stream *json.Decoder, version string) string {
	for {
		var raw struct {
			Type   string
			Object json.RawMessage
		}
		if stream.Decode(&raw) != nil || raw.Type == "" {
			return version
		}
		event := NodeEvent{Type: raw.Type, Seen: time.Now()}
		if raw.Type == "ERROR" || json.Unmarshal(raw.Object, &event.Object) != nil {
			return "" // too old for a restarted apiserver: begin again from the present
		}
		version = event.Object.ResourceVersion
		h.mu.Lock()
		h.events[event.Object.Name] = append(h.events[event.Object.Name], event)
		h.mu.Unlock()
	}
}

// History is every watch event of a Node so far.
func (c *Cluster) History(node string) []NodeEvent {
	c.history.mu.Lock()
	defer c.history.mu.Unlock()
	return slices.Clone(c.history.events[node])
}

// FirstEvent waits for a Node's first watch event.
func (c *Cluster) FirstEvent(node string) NodeEvent {
	c.T.Helper()
	Eventually(c.T, "Node "+node+" appears", func() bool { return len(c.History(node)) > 0 })
	return c.History(node)[0]
}

// StaysUnregistered checks that no Node of that name has existed by the end of d.
func (c *Cluster) StaysUnregistered(node string, d time.Duration) {
	c.T.Helper()
	Prevents(c.T, d, "Node "+node+" has registered too early", func() bool { return len(c.History(node)) > 0 })
}

// AuditEvent is an entry of the apiserver's audit log.
type AuditEvent struct {
	Verb, Stage, UserAgent, RequestURI string
	User                               struct{ Username string }
	ObjectRef                          struct{ Resource, Subresource, Name string }
	ResponseStatus                     struct{ Code int }
	RequestObject                      json.RawMessage
	RequestReceivedTimestamp           time.Time
}

// Writes reports whether the request could change anything.
func (e AuditEvent) Writes() bool { return !slices.Contains([]string{"get", "list", "watch"}, e.Verb) }

// Audit reads a control plane's audit log: every write to a Node, and every request with the credentials of a kubelet or a BYOH host.
func (h *Host) Audit() []AuditEvent {
	file := value(os.Open(h.Path("/var/log/audit/audit.log")))(h.T)
	defer file.Close()
	var events []AuditEvent
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 1<<22)
	for lines.Scan() {
		var event AuditEvent
		if json.Unmarshal(lines.Bytes(), &event) == nil { // the last line may be half written
			events = append(events, event)
		}
	}
	must(h.T, lines.Err())
	return events
}
