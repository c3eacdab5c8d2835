package lab

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// WithoutAgent says that this run is the control: whatever would install the agent does nothing.
var WithoutAgent = os.Getenv("LAB_WITHOUT_AGENT") != ""

// ConfigPath is the agent's config on a host.
const ConfigPath = "/etc/nodegate/config.yaml"

// Artifacts of the source tree, built once for each process.
var (
	builtMu sync.Mutex
	built   = map[string]string{}
)

// Make runs a target of the source tree for this machine's architecture.
func Make(t T, args ...string) string {
	t.Helper()
	return run(t, exec.Command("make", append([]string{"-s", "-C", RepoDir(t), "ARCHES=" + runtime.GOARCH}, args...)...))
}

// Artifact builds a target at that version, and returns the path on a host of its file with that suffix.
func (l *Lab) Artifact(target, version, suffix string) string {
	l.T.Helper()
	builtMu.Lock()
	defer builtMu.Unlock()
	name := target + "-" + version + suffix
	if built[name] == "" {
		dir := filepath.Join(cacheDir(l.T), "artifacts", name)
		must(l.T, os.RemoveAll(dir))
		Make(l.T, target, "DIST="+dir, "VERSION="+version, "FORMATS="+suffix[1:])
		built[name] = value(filepath.Glob(dir + "/*" + suffix))(l.T)[0]
	}
	if err := os.Link(built[name], l.Shared(name)); !os.IsExist(err) {
		must(l.T, err)
	}
	return "/shared/" + name
}

// Deb is the agent's package.
func (l *Lab) Deb() string { return l.Artifact("packages", "1.0.0", ".deb") }

// InstallAgent installs the package. Its config has provider byoh, unless the lines name a providerID section.
func (h *Host) InstallAgent(config ...string) {
	h.T.Helper()
	h.install(h.lab.Deb, config)
}

// InstallPackage installs the package with its own config.
func (h *Host) InstallPackage() {
	h.T.Helper()
	if !WithoutAgent {
		h.Run("dpkg -i " + h.lab.Deb())
	}
}

func (h *Host) install(deb func() string, config []string) {
	h.T.Helper()
	if WithoutAgent {
		return
	}
	h.Configure(config...)
	h.Run("dpkg --force-confold -i " + deb())
}

// Configure replaces the agent's config.
func (h *Host) Configure(lines ...string) {
	h.T.Helper()
	config := strings.Join(lines, "\n") + "\n"
	if !strings.Contains(config, "providerID:") {
		config += "providerID: {provider: byoh}\n"
	}
	h.Write(ConfigPath+".new", config)
	h.Run("mv " + ConfigPath + ".new " + ConfigPath)
}

// Status is the public JSON of `nodegate status` and `nodegate doctor`. It is declared apart
// from the product's own types, so that a change to the contract breaks a test.
type Status struct {
	Phase      string  `json:"phase"`
	ProviderID string  `json:"providerID"`
	Summary    string  `json:"summary"`
	Checks     []Check `json:"checks"`
	Holds      []Hold  `json:"holds"`
	History    []Entry `json:"history"`
}

// Hold is one of Status.Holds.
type Hold struct {
	Kind                      string
	Active                    bool
	Seconds, RemainingSeconds float64
}

// Check is one of Status.Checks.
type Check struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Entry is one of Status.History.
type Entry struct {
	Time                  time.Time
	Kind, Reason, Message string
	Seconds               float64
	Ongoing               bool
}

// Because returns the check that has that reason; the zero Check if none has.
func (s Status) Because(reason string) Check {
	for _, c := range s.Checks {
		if c.Reason == reason {
			return c
		}
	}
	return Check{}
}

// Latest returns the last entry of the history with that reason; the zero Entry if none has.
func (s Status) Latest(reason string) (found Entry) {
	for _, e := range s.History {
		if e.Reason == reason {
			found = e
		}
	}
	return found
}

// Status asks the agent. It is the zero Status where there is none to ask.
func (h *Host) Status() Status {
	s, _ := h.report("status")
	return s
}

// Doctor also returns the exit code.
func (h *Host) Doctor() (Status, int) { return h.report("doctor") }

func (h *Host) report(command string) (s Status, code int) {
	h.T.Helper()
	cmd := h.Command("nodegate " + command + " -o json")
	if out, _ := cmd.Output(); len(out) > 0 {
		must(h.T, json.Unmarshal(out, &s))
	}
	return s, cmd.ProcessState.ExitCode()
}

// AwaitPhase waits until the agent is in that phase.
func (h *Host) AwaitPhase(phase string) {
	h.T.Helper()
	Eventually(h.T, h.Name+" is in phase "+phase, func() bool { return h.Status().Phase == phase })
}

// AwaitReason waits until a check has that reason, and returns it.
func (h *Host) AwaitReason(reason string) (c Check) {
	h.T.Helper()
	Eventually(h.T, h.Name+" reports "+reason, func() bool {
		c = h.Status().Because(reason)
		return c.Reason != ""
	})
	return c
}

// HTTP gets a URL from the switch. The code is 0 if nothing answers.
func (l *Lab) HTTP(url string) (code int, body string) {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: l.Switch.Dial, DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	content, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(content)
}

// Scrape gets a route of the agent's port.
func (h *Host) Scrape(route string) (code int, body string) {
	return h.lab.HTTP("http://" + h.IP + ":20258" + route)
}

// Metric is the value of one series, written as in the exposition format; -1 if it is not there.
func (h *Host) Metric(series string) (v float64) {
	_, body := h.Scrape("/metrics")
	_, rest, found := strings.Cut(body, "\n"+series+" ")
	number, _, _ := strings.Cut(rest, "\n")
	if !found || json.Unmarshal([]byte(number), &v) != nil {
		return -1
	}
	return v
}
