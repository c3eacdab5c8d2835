package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/node"
	"nodegate/internal/telemetry"
)

// fill gives every field a value, so that none is left out of the JSON.
func fill(v reflect.Value) {
	switch {
	case !v.CanSet(): // it is not exported, and so not in the JSON
		return
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(1)
	}
}

func jsonLeaves(t *testing.T, content []byte) map[string]any {
	var document any
	if err := json.Unmarshal(content, &document); err != nil {
		t.Fatal(err)
	}
	return leaves(document)
}

func statusFields(t *testing.T) (lines []string) {
	var full telemetry.Status
	fill(reflect.ValueOf(&full).Elem())
	content, _ := json.Marshal(full)
	for path, value := range jsonLeaves(t, content) {
		lines = append(lines, fmt.Sprintf("status %s is a %T", path, value))
	}
	content, _ = json.Marshal(telemetry.Status{Checks: []check.Check{{}}, Holds: []telemetry.Hold{{}}, History: []telemetry.Entry{{}}})
	for path := range jsonLeaves(t, content) {
		lines = append(lines, fmt.Sprintf("status %s is there even when empty", path))
	}
	for _, s := range []gate.Situation{gate.Unconfigured, gate.Incomplete, gate.WorkerJoin, gate.ControlPlaneJoin, gate.FirstControlPlane, gate.Joined} {
		lines = append(lines, "situation "+string(s))
	}
	return lines
}

func reasons() (lines []string) {
	for _, name := range check.Names() {
		lines = append(lines, fmt.Sprint("reason ", name, " ", check.Pass(name, "").Reason), fmt.Sprint("reason ", name, " ", check.Unknown(name, "").Reason))
		for _, reason := range check.Reasons(name) {
			lines = append(lines, fmt.Sprint("reason ", name, " ", reason))
		}
	}
	return lines
}

// historyReasons are the reasons of the Events, too.
func historyReasons() (lines []string) {
	for _, kind := range gate.Kinds {
		for _, outcome := range gate.Outcomes {
			var h telemetry.History
			h.NoteHold(kind, gate.Hold{Outcome: outcome})
			h.NoteObserved(kind, gate.Hold{Outcome: outcome})
			lines = append(lines, fmt.Sprintf("history %s %s", h[1].Kind, h[1].Reason))
			lines = append(lines, fmt.Sprintf("event %s %s, warning: %v", h[0].Kind, h[0].Reason, h[0].Warning))
		}
	}
	return lines
}

func conditions() (lines []string) {
	add := func(cause string, conditions []kube.NodeCondition) {
		for _, c := range conditions {
			lines = append(lines, fmt.Sprintf("condition %s=%s with reason %s, for %s", c.Type, c.Status, c.Reason, cause))
		}
	}
	add("a hold", node.Changes(&kube.Node{}, gate.SetNetworkUnavailable, nil, time.Now()))
	add("a release", node.Changes(&kube.Node{}, gate.ClearNetworkUnavailable, nil, time.Now()))
	warnings := []check.Reason{check.IDAdopted, check.IDUnexpectedFormat, check.NodeHasNoID, check.EtcdEndpointsOutdated}
	for _, reason := range warnings {
		add("a warning", node.Changes(&kube.Node{}, gate.LeaveNetworkUnavailable, []check.Check{check.Warn(reason, "")}, time.Now()))
	}
	for _, name := range check.Names() {
		add("a pass", node.Changes(&kube.Node{}, gate.LeaveNetworkUnavailable, []check.Check{check.Pass(name, "")}, time.Now()))
		for _, reason := range check.Reasons(name) {
			add("a failure", node.Changes(&kube.Node{}, gate.LeaveNetworkUnavailable, []check.Check{check.Fail(reason, "")}, time.Now()))
		}
	}
	return lines
}

func get(s *telemetry.Server, route string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.Handler(config.Metrics{ShowDetails: true}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, route, nil))
	return reply
}

var goVersion = regexp.MustCompile(`goversion="[^"]*"`)

func metrics(t *testing.T) (lines []string) {
	s := telemetry.NewServer("1")
	s.Update(telemetry.Status{})
	scrape := get(s, "/metrics")
	if scrape.Code != http.StatusOK {
		t.Fatal(scrape.Body)
	}
	for line := range strings.Lines(goVersion.ReplaceAllString(scrape.Body.String(), `goversion=""`)) {
		if declared, ok := strings.CutPrefix(line, "# TYPE "); ok && !strings.HasPrefix(declared, "go_") { // those follow Go's releases
			lines = append(lines, "metric "+strings.TrimSpace(declared))
		}
		if strings.HasPrefix(line, "nodegate_") {
			lines = append(lines, "series "+line[:strings.LastIndex(line, " ")])
		}
	}
	return lines
}

func routes() (lines []string) {
	s := telemetry.NewServer("1")
	for _, phase := range gate.Phases {
		s.Update(telemetry.Status{Phase: phase})
		for _, route := range []string{"/metrics", "/healthz", "/readyz", "/status"} {
			lines = append(lines, fmt.Sprintf("route %s answers %d in phase %s", route, get(s, route).Code, phase))
		}
	}
	return lines
}

func alerts(t *testing.T) (lines []string) {
	rules := readFile(t, "../../packaging/prometheus/alerts.yaml")
	for _, match := range regexp.MustCompile(`(?m)- alert: (\w+)$`).FindAllStringSubmatch(rules, -1) {
		lines = append(lines, "alert "+match[1])
	}
	return lines
}
