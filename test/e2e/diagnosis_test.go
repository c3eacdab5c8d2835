package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

// step is something that happens to a host.
type step func(c *lab.Cluster, w *lab.Host)

func sh(script string) step { return func(_ *lab.Cluster, w *lab.Host) { w.Run(script) } }

// diagnosis is a fault, what doctor's first line has to say of it, and how it is put right.
type diagnosis struct {
	// Either later breaks a node that works, or join makes a join that goes wrong.
	later step
	join  step
	// running has the scenario's pod start before later does its harm. Otherwise the pod is created after that.
	running bool
	// symptom is what the host or the cluster shows, with or without the agent.
	symptom symptom
	first   []string
	// says and never are patterns for all that doctor prints.
	says, never []string
	// remedy is given the commands in doctor's remedy. If it is nil, the last of them is run.
	remedy func(c *lab.Cluster, w *lab.Host, commands []string)
}

type symptom struct {
	what  string
	shows func(c *lab.Cluster, w *lab.Host) bool
}

func logs(unit, text string) symptom {
	return symptom{unit + " logs " + text, func(_ *lab.Cluster, w *lab.Host) bool { return strings.Contains(w.Journal(unit), text) }}
}

func when(what, script string) symptom {
	return symptom{what, func(_ *lab.Cluster, w *lab.Host) bool { return w.OK(script) }}
}

func onTheNode(what string, shows func(*corev1.Node) bool) symptom {
	return symptom{what, func(c *lab.Cluster, w *lab.Host) bool {
		node := c.Node(w.Name)
		return node != nil && shows(node)
	}}
}

const (
	containerdConfig = "/etc/containerd/config.toml"
	restartKubelet   = "; systemctl restart kubelet"
	// dropTheTrialsBridge leaves a host as if no pod had run on it. The control has no such bridge.
	dropTheTrialsBridge = "ip link del cni0 || true; "
)

func withFlags(flags string) string {
	return "echo 'KUBELET_EXTRA_ARGS=\"" + flags + "\"' >/etc/default/kubelet"
}

// addPod binds a pod to the host. spec and container are more fields of each, with a comma after them.
func addPod(c *lab.Cluster, w *lab.Host, name, spec, container string) {
	c.Must(http.MethodPost, defaultPods, fmt.Sprintf("{metadata: {name: %s}, spec: {%s nodeName: %s, containers: [{%s name: main, image: %q, imagePullPolicy: Never}]}}",
		name, spec, w.Name, container, lab.PodImage))
	c.T.Cleanup(func() { c.DeletePod(name) })
}

const defaultPods = "/api/v1/namespaces/default/pods"

var kubeletIsDown = when("kubelet is down", "systemctl show -P SubState kubelet | grep -E 'auto-restart|dead'")

var (
	inBackticks  = regexp.MustCompile("`([^`]+)`")
	kubectlPatch = regexp.MustCompile(`kubectl patch .*`)
)

// follow runs a remedy's command where its reader would.
func follow(c *lab.Cluster, w *lab.Host, command string) string {
	if strings.HasPrefix(command, "kubectl ") || strings.HasPrefix(command, "kubeadm token") || strings.Contains(command, "kubeadm kubeconfig") {
		return c.First.Run("cd /shared; export KUBECONFIG=/etc/kubernetes/admin.conf; " + command)
	}
	return w.Run("cd /shared; " + command)
}

func by(fix step) func(*lab.Cluster, *lab.Host, []string) {
	return func(c *lab.Cluster, w *lab.Host, _ []string) { fix(c, w) }
}

func eachCommand(c *lab.Cluster, w *lab.Host, commands []string) {
	for _, command := range commands {
		follow(c, w, command)
	}
}

// firstCause checks doctor's exit code and first line, and returns its remedy.
func firstCause(t *testing.T, w *lab.Host, parts ...string) (remedy string) {
	t.Helper()
	return strings.SplitN(faultFound(t, w, parts...), "\n", 3)[1]
}

// faultFound is firstCause, and returns all that doctor has printed.
func faultFound(t *testing.T, w *lab.Host, parts ...string) string {
	t.Helper()
	began := time.Now()
	cmd := w.Command("nodegate doctor")
	out, _ := cmd.CombinedOutput()
	t.Logf("doctor took %.1f s:\n%s", time.Since(began).Seconds(), out)
	first, _, _ := strings.Cut(string(out), "\n")
	contains(t, "doctor's first line", first, append(parts, "FAIL")...)
	equal(t, "doctor's exit code", cmd.ProcessState.ExitCode(), 1)
	if strings.Contains(string(out), lab.Token) || strings.Contains(string(out), "No fault found") {
		t.Fatal("doctor shows the token, or says that there is no fault")
	}
	return string(out)
}

func (d diagnosis) run(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	if d.join != nil {
		d.join(c, w)
	} else {
		c.Join(w)
		c.AwaitCondition(w.Name, "Ready", yes)
		withAgent(func() { awaitTheTrialsEnd(t, c, w) })
		if d.running {
			c.CreatePod(w.Name)
			c.AwaitPodRunning(w.Name)
		}
		d.later(c, w)
	}
	if !d.running {
		c.CreatePod(w.Name)
	}
	lab.Eventually(t, d.symptom.what, func() bool { return d.symptom.shows(c, w) })
	noBetterAlone(t, true, d.symptom.what)

	capture(c, w)
	out := faultFound(t, w, d.first...)
	for _, pattern := range slices.Concat(d.says, d.never) {
		equal(t, "whether doctor says "+pattern, regexp.MustCompile(pattern).MatchString(out), slices.Contains(d.says, pattern))
	}
	var commands []string
	for _, match := range inBackticks.FindAllStringSubmatch(strings.SplitN(out, "\n", 3)[1], -1) {
		commands = append(commands, match[1])
	}
	switch {
	case d.remedy != nil:
		d.remedy(c, w, commands)
	case len(commands) == 0:
		t.Fatal("the remedy has no command")
	default:
		follow(c, w, commands[len(commands)-1])
	}
	c.AwaitPodRunning(w.Name)
	doctorFindsNothing(t, w)
}

func diagnoses(table map[string]diagnosis) map[string]scenario {
	scenarios := map[string]scenario{}
	for name, d := range table {
		scenarios[name] = d.run
	}
	return scenarios
}
