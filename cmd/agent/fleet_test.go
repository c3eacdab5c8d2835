package main

import (
	"strings"
	"testing"

	"nodegate/test/fixture"
)

func TestFleetRepeatsNoSecretOfAWrongKubeconfig(t *testing.T) {
	const start = "apiVersion: v1\nkind: Config\ncurrent-context: x\ncontexts: [{name: x, context: {cluster: c}}]\n"
	for cause, rest := range map[string]string{
		"duplicate name": "users: [{name: a, user: {token: hunter2}}, {name: a, user: {}}]",
		"proxy-url":      "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', proxy-url: 'http://me:hunter2#x@127.0.0.1:1'}}]",
	} {
		cmd := fleetCommand()
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs([]string{"--kubeconfig", fixture.Tree(t, map[string]string{"/k": start + rest}).Path("/k")})
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", cause, err)
		}
	}
}
