package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/fetch"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
	"nodegate/internal/stuck"
	"nodegate/internal/unit"
)

// errUnwell means that kubelet's /healthz reported a fault, or did not answer. A closed port is not errUnwell.
var errUnwell = errors.New("its /healthz")

func askHealthz(ctx context.Context, url string) error {
	const limit = 4 * time.Second
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: limit}
	code, body, err := fetch.Request{URL: url}.Do(ctx, client.Do)
	switch {
	case os.IsTimeout(err) && ctx.Err() == nil:
		return fmt.Errorf("%w did not answer within %s", errUnwell, limit)
	case code == http.StatusInternalServerError:
		return fmt.Errorf("%w says: %s", errUnwell, body)
	}
	return err
}

func (j *judge) judgeKubelet() {
	if old := j.checks.Get(check.Kubelet); !j.shouldRun() {
		notDue := "kubeadm has not configured it"
		if j.Held {
			notDue = "its start is being held"
		} else if j.Platform.IsBottlerocket() {
			notDue = old.Message
		}
		j.skip("kubelet's run", notDue)
		return
	} else if j.kubelet.state.err != nil {
		j.skip("kubelet's run", j.kubelet.state.err.Error())
	} else if exit := j.kubeletExit(); exit.Applies() && old.Reason == check.KubeconfigUnreadable {
		// Both name the same file. That reason stays, and kubelet's own words are the better guide.
		both := check.Fail(old.Reason, "%s; %s", old.Message, exit.Message)
		both.Remedy = old.Remedy
		if exit.Remedy != anyExit {
			both.Remedy = exit.Remedy
		}
		j.put(both)
	} else {
		// A kubelet that cannot register exits after a while, for want of its Node.
		j.add(cmp.Or(j.registrationRefused(), exit, j.kubeletDown(), j.kubeletStandalone(), j.certificatePending(), j.kubeletUnresponsive(), j.kubeletRestarted()))
	}
	if err := j.kubelet.log.err; err != nil {
		j.skip("kubelet's log", err.Error())
	}
}

const anyExit = "Fix what kubelet's error names, and run `systemctl restart kubelet`. The rest of its log is in `journalctl -u kubelet`."

func (j *judge) kubeletExit() check.Check {
	if !j.kubelet.keepsExiting() {
		return check.Check{}
	}
	why := j.kubelet.lastFailure().whyItEnded()
	if why == "" {
		return check.Fail(check.KubeletExiting, "kubelet exits, and the journal does not say why").Advise(anyExit)
	}
	c := check.Fail(check.KubeletExiting, "kubelet exits: %s", j.quote(why))
	return c.Advise("%s", cmp.Or(j.exitRemedy(why), anyExit))
}

var (
	swapIsOn         = lazy.Regexp(`running with swap on`)
	unknownFlag      = lazy.Regexp(`unknown flag: (--[\w-]+)`)
	restrictedLabels = lazy.Regexp(`labels specified with --node-labels: \[([\w./ -]+)\]`)
	staleCheckpoint  = lazy.Regexp(`manager checkpoint file "(/[\w./-]+)"`)
	portInUse        = lazy.Regexp(`:(\d+): bind: address already in use`)
	badConfigFile    = lazy.Regexp(`failed to load [kK]ubelet config file`)
)

// exitRemedy is empty for an error that it does not know.
func (j *judge) exitRemedy(why string) check.Advice {
	const restart = " && systemctl restart kubelet`"
	var match []string
	is := func(known func() *regexp.Regexp) bool {
		match = known().FindStringSubmatch(why)
		return match != nil
	}
	switch {
	case is(swapIsOn):
		return "Run `swapoff -a && sed -i '/^[^#].*[[:space:]]swap[[:space:]]/s/^/#/' /etc/fstab" + restart + ". To keep swap, set failSwapOn: false in kubelet's config."
	case is(unknownFlag):
		return "This kubelet does not have that flag. " + j.removeFlag(match[1])
	case is(restrictedLabels):
		return "kubelet may not set such a label; use kubectl label. " + j.removeLabels(strings.Fields(match[1]))
	case is(staleCheckpoint):
		return check.Advicef("Drain the node, and run `rm %s"+restart+".", match[1])
	case is(portInUse):
		return check.Advicef("Stop the program that `ss -ltnp sport = :%s` names, such as another Kubernetes. Then run `systemctl restart kubelet`.", match[1])
	case is(badConfigFile) && j.Situation == gate.Joined && j.ConfigFile == "/var/lib/kubelet/config.yaml":
		return check.Advicef("Correct that file, or replace it with the cluster's: `touch %s && kubeadm upgrade node phase kubelet-config"+restart+".", j.ConfigFile)
	}
	return ""
}

// longStart is far longer than the steps before kubelet's start take, unless one of them waits for something.
const longStart = 30 * time.Second

func (j *judge) kubeletDown() check.Check {
	down := func(message string) check.Check { return check.Fail(check.KubeletNotRunning, "%s", message) }
	switch state := j.kubelet.state.value; {
	case state.Phase == unit.Running:
		return check.Check{}
	case j.healthz == nil:
		j.skip("kubelet's run", "it answers, but not from kubelet.service")
		return check.Check{}
	case state.Phase == unit.Absent:
		return down("there is no kubelet.service").Advise("Install kubelet again. To take this host out of the cluster, run `kubeadm reset`." + check.ResetWarning)
	case state.Phase == unit.Masked:
		return down("kubelet.service is masked").Advise("Run `systemctl unmask kubelet && systemctl enable --now kubelet`.")
	case state.Phase == unit.Queued:
		return down("kubelet's start is waiting for other units").Advise("Fix or stop the unit that `systemctl list-jobs` shows as running.")
	case state.Phase == unit.Starting && state.Age > longStart:
		return down(fmt.Sprintf("a step before kubelet's start has been running for %s", state.Age.Round(time.Second))).
			Advise("Fix the ExecStartPre that `systemctl status kubelet` shows as its control process.")
	case state.Phase == unit.Starting || j.KubeadmRuns:
		return check.Fail(check.KubeletStarting, "kubelet is about to start")
	}
	return down("kubelet.service is stopped")
}

func (j *judge) kubeletStandalone() check.Check {
	kubelets := slices.DeleteFunc(slices.Clone(j.Commands), func(command string) bool {
		program, _, _ := strings.Cut(command, " ")
		return filepath.Base(program) != "kubelet"
	})
	if j.Situation != gate.Joined || len(kubelets) == 0 || strings.Contains(strings.Join(kubelets, " "), " --kubeconfig") {
		return check.Check{}
	}
	return check.Fail(check.KubeletStandalone, "kubelet runs without --kubeconfig, so it does not talk to the cluster")
}

func (j *judge) kubeletUnresponsive() check.Check {
	if errors.Is(j.healthz, errUnwell) {
		return check.Fail(check.KubeletUnresponsive, "kubelet runs, but %s", j.quote(j.healthz.Error()))
	}
	if refused := j.kubeletNotReporting(); refused.Applies() || !j.nodeIsSilent() {
		return refused
	}
	last := j.recent().only(func(l unit.Line) bool { return l.Severe }).last()
	return check.Fail(check.KubeletUnresponsive, "kubelet runs, but no longer reports to the apiserver; its latest error is: %s", j.quote(cmp.Or(OwnWords(last), "none")))
}

func (j *judge) nodeIsSilent() bool {
	return j.node.Condition(kube.NodeReady).Status == metav1.ConditionUnknown && j.kubelet.state.value.Age > time.Minute
}

var (
	reportFailed = lazy.Regexp(`(?i)^(Failed to (ensure|update) lease|Error updating node status)`)
	admission    = lazy.Regexp(`(Validating|Mutating)AdmissionPolicy|admission webhook|failed calling webhook`)
	unanswered   = lazy.Regexp(`\b(Get|Post|Put|Patch) "http`)
)

// kubeletNotReporting is for a kubelet whose lease or status fails, though the agent reaches the apiserver.
// Unless the apiserver has refused them, the Node has to show it, since kubelet may only have yet to try again after an outage.
func (j *judge) kubeletNotReporting() check.Check {
	const retry = 25 * time.Second // kubelet tries every 10 s, and gives up on a request after another 10
	var latest, refused unit.Line
	for _, l := range j.recent().only(func(l unit.Line) bool {
		return l.Err != "" && j.now.Sub(l.Time) < retry && reportFailed().MatchString(l.Message)
	}) {
		if latest = l; admission().MatchString(l.Err) {
			refused = l
		}
	}
	neverArrives := j.checks.Get(check.Node).Reason == check.NodeMissing && unanswered().MatchString(latest.Err)
	switch {
	case refused.Err != "":
		return check.Fail(check.KubeletNotReporting, "admission denies kubelet's writes: %s", j.quote(OwnWords(refused))).
			Advise("Correct or remove the admission policy or webhook that the error names, or exempt the group system:nodes from it. kubelet keeps trying, and needs no restart.")
	case latest.Err != "" && j.checks.Get(check.Endpoint).OK && (j.nodeIsSilent() || neverArrives):
		return check.Fail(check.KubeletNotReporting, "kubelet runs, but cannot report to the apiserver: %s", j.quote(OwnWords(latest)))
	}
	return check.Check{}
}

// kubeletRestarted warns of exits that seem to be over. Exits from before kubeadm configured kubelet are normal.
func (j *judge) kubeletRestarted() check.Check {
	if state := j.kubelet.state.value; state.Restarts > 1 && state.Age < 10*time.Minute && j.kubelet.lastFailure().last().Time.After(j.Configured) {
		return check.Warn(check.KubeletExiting, "kubelet has run for %s, after %d restarts. It last exited with: %s",
			state.Age.Round(time.Second), state.Restarts, j.quote(j.kubelet.lastFailure().whyItEnded())).Advise("Nothing, unless it exits again.")
	}
	return check.Check{}
}

// recent is what the present run has logged lately.
func (j *judge) recent() log {
	return j.kubelet.presentRun().only(func(l unit.Line) bool { return j.now.Sub(l.Time) < stuck.RetryWithin })
}

var registration = lazy.Regexp(`^(Unable to register node with API server|Successfully registered node|Node was previously registered)`)

func (j *judge) registrationRefused() check.Check {
	last := cmp.Or(j.recent().find(registration()), j.kubelet.log.value.find(registration()))
	// While the apiserver cannot be reached, or has just returned, it is the endpoint that kubelet's error is about.
	if !last.Severe || j.checks.Get(check.Node).Reason != check.NodeMissing || j.now.Sub(last.Time) > time.Minute || strings.HasPrefix(last.Err, `Post "`) {
		return check.Check{}
	}
	return check.Fail(check.RegistrationRefused, "the apiserver refuses kubelet's Node: %s", j.quote(last.Err))
}
