package compat

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/test/fixture"
)

// byoHosts has one host with the condition that a released agent writes, and one with none.
const byoHosts = `{"items": [
	{"metadata": {"namespace": "pool", "name": "w1", "labels": {"cluster.x-k8s.io/cluster-name": "edge"}},
	 "status": {"machineRef": {"namespace": "pool", "name": "byo-1"}, "conditions": [{
		"type": "NodegateReady", "status": "False", "severity": "Warning", "reason": "Timeout",
		"lastTransitionTime": "2026-01-02T03:04:05Z",
		"message": "HoldingRegistration: no answer. Remedy: Look for a firewall. (providerID byoh://w1/0123456789abcdef)"}]}},
	{"metadata": {"namespace": "pool", "name": "w2"}}]}`

const machines = `{"items": [{"metadata": {"namespace": "pool", "name": "workers-1"},
	"spec": {"infrastructureRef": {"kind": "ByoMachine", "name": "byo-1"}}}]}`

// kubeconfigOf serves these lists by the name of their resource, refuses all else, and returns a kubeconfig's path.
func kubeconfigOf(t *testing.T, lists map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		list, found := lists[path.Base(r.URL.Path)]
		w.Header().Set("Content-Type", "application/json")
		if !found {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, list)
	}))
	t.Cleanup(server.Close)
	return fixture.Tree(t, map[string]string{"/kubeconfig": "current-context: c\n" +
		"contexts: [{name: c, context: {cluster: k}}]\nclusters: [{name: k, cluster: {server: '" + server.URL + "'}}]\n",
	}).Path("/kubeconfig")
}

func (b binary) fleet(t *testing.T) (lines []string) {
	command := "fleet --kubeconfig " + kubeconfigOf(t, map[string]string{"byohosts": byoHosts, "machines": machines})
	table, code := b.run(t, "", command)
	header, _, _ := strings.Cut(table, "\n")
	for column := range strings.FieldsSeq(header) {
		lines = append(lines, "fleet has the column "+column)
	}
	lines = append(lines, fmt.Sprintf("exit %d from `fleet` with a held host", code))

	listed, _ := b.run(t, "", command+" -o json")
	for field, value := range jsonLeaves(t, []byte(listed)) {
		if strings.HasSuffix(field, ".seconds") || field == ".hosts[1].message" || field == ".hosts[1].remedy" {
			lines = append(lines, fmt.Sprintf("fleet %s is a %T", field, value)) // these may change
		} else {
			lines = append(lines, fmt.Sprintf("fleet %s is %#v", field, value))
		}
	}

	listed, code = b.run(t, "", "fleet -o json --kubeconfig "+kubeconfigOf(t, map[string]string{"byohosts": byoHosts}))
	return append(lines, fmt.Sprintf("fleet .warning is a %T", jsonLeaves(t, []byte(listed))[".warning"]),
		fmt.Sprintf("exit %d from `fleet` if Machines cannot be listed", code))
}

// byoHost has what the agent sends to its ByoHost.
func byoHost(t *testing.T) (lines []string) {
	patches := make(chan []byte, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		patch, _ := io.ReadAll(r.Body)
		patches <- patch
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	target := byoh.Target{Endpoint: kube.Endpoint{URL: server.URL, Insecure: true}, Name: "w1", Namespace: "pool"}
	client, err := byoh.Connect(t.Context(), target, new(net.Dialer).DialContext)
	must(t, err)

	for _, report := range []byoh.Report{
		{Phase: gate.Idle, Ready: true, Reason: check.OK, Message: "CAUSE"},
		{Phase: gate.HoldingRegistration, Reason: check.Timeout, Message: "CAUSE", Remedy: "REMEDY", ProviderID: "ID"},
	} {
		report.Since = time.Unix(1, 0)
		must(t, client.SetReport(t.Context(), &byoh.Host{}, report))
		sent := jsonLeaves(t, <-patches)
		field := func(name string) any { return sent[".status.conditions[0]."+name] }
		lines = append(lines, fmt.Sprintf("byohost condition %v=%v with reason %v and message %q",
			field("type"), field("status"), field("reason"), field("message")))
	}

	must(t, client.Wake(t.Context(), &byoh.Host{}))
	for field := range jsonLeaves(t, <-patches) {
		if name, isAnnotation := strings.CutPrefix(field, ".metadata.annotations."); isAnnotation {
			lines = append(lines, "byohost annotation "+name)
		}
	}
	return lines
}
