package kube

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/internal/hostfs"
	"nodegate/test/fixture"
)

// withPlugin loads a kubeconfig whose plugin is a script on kubelet's PATH. Each run adds an x to the file /runs.
func withPlugin(t *testing.T, script string) (Endpoint, hostfs.Root) {
	t.Helper()
	root := fixture.Tree(t, map[string]string{
		"/bin/login": "#!/bin/sh\nprintf x >>$RUNS\n" + script,
		kubeconfigPath: kubeconfig("server: vip",
			"exec: {apiVersion: client.authentication.k8s.io/v1, command: login, env: [{name: OWN, value: own}]}"),
	})
	env := map[string]string{"PATH": root.Path("/bin") + ":/bin", "RUNS": root.Path("/runs"), "KUBELETS": "kubelets"}
	e, err := Load(root, kubeconfigPath, env)
	if again, _ := Load(root, kubeconfigPath, env); err != nil || again != e {
		t.Fatal("the same kubeconfig does not give the same Endpoint: ", err)
	}
	return e, root
}

func authorize(ctx context.Context, e Endpoint) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, e.URL, nil)
	err := e.Authorize(req)
	return req.Header.Get("Authorization"), err
}

func TestPluginRunsOnceInKubeletsEnvironment(t *testing.T) {
	t.Setenv("AGENTS", "agents")
	e, root := withPlugin(t, `echo '{"status":{"token":"'$KUBELETS-$OWN-$AGENTS'"}}'`)
	for range 3 {
		if header, err := authorize(t.Context(), e); header != "Bearer kubelets-own-" {
			t.Fatal(header, err)
		}
	}
	if runs, _ := root.Line("/runs"); runs != "x" {
		t.Error("runs: ", runs)
	}
	if text := e.Redact("bad kubelets-own-"); text != "bad [token]" {
		t.Error(text)
	}
}

func TestPluginRunsAgainWhenItsTokenExpires(t *testing.T) {
	e, _ := withPlugin(t, `echo '{"status":{"token":"'$(cat $RUNS)'","expirationTimestamp":"2001-01-01T00:00:00Z"}}'`)
	for _, want := range []string{"Bearer x", "Bearer xx"} {
		if header, err := authorize(t.Context(), e); header != want {
			t.Error(header, err)
		}
	}
}

func TestFailingPluginIsNeitherQuotedNorHammered(t *testing.T) {
	for _, script := range []string{"echo SECRET >&2; exit 1", "echo SECRET"} {
		e, root := withPlugin(t, script)
		for range 3 {
			if _, err := authorize(t.Context(), e); !errors.Is(err, ErrPlugin) || strings.Contains(err.Error(), "SECRET") {
				t.Error(script, err)
			}
		}
		if runs, _ := root.Line("/runs"); runs != "x" {
			t.Error("runs: ", runs)
		}
	}
}

func TestArgumentsInThePluginsCommandAreNotQuoted(t *testing.T) {
	for _, command := range []string{"login --client-secret SECRET", "TOKEN=SECRET login"} {
		root := fixture.Tree(t, map[string]string{kubeconfigPath: kubeconfig("server: vip",
			"exec: {apiVersion: client.authentication.k8s.io/v1, command: "+command+"}")})
		e, _ := Load(root, kubeconfigPath, nil)
		if _, err := authorize(t.Context(), e); !errors.Is(err, ErrPlugin) || strings.Contains(err.Error(), "SECRET") {
			t.Error(err)
		}
	}
}

func TestSlowPluginOutlastsACallerThatGivesUp(t *testing.T) {
	e, root := withPlugin(t, `until [ -e $RUNS.go ]; do sleep 0.01; done; echo '{"status":{"token":"late"}}'`)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := authorize(ctx, e); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	fixture.Write(t, root, "/runs.go", "")
	header, err := authorize(t.Context(), e)
	if runs, _ := root.Line("/runs"); header != "Bearer late" || runs != "x" {
		t.Error(header, err, runs)
	}
}
