package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

// knowsToken asks as kubeadm does: anonymously, for a signature under the token's public part. kubeadm waits for that in silence.
func knowsToken(ctx context.Context, h Host) (bool, error) {
	id, _, _ := strings.Cut(h.Discovery.Token, ".")
	if id == "" {
		return true, nil
	}
	client, err := kube.NewClient(ctx, h.Discovery.Endpoint, h.Network.Dial, false)
	if err != nil {
		return false, err
	}
	info, err := kube.Read[struct{ Data map[string]string }](ctx, client.Request(http.MethodGet, "/api/v1/namespaces/kube-public/configmaps/cluster-info"))
	return info.Data["jws-kubeconfig-"+id] != "", err
}

const (
	// These are how a kubeadm ends, in the log of whatever ran it. With --v=5 a stack trace takes the place of the last line.
	lastLine, phaseFailed = "To see the stack trace of this error", "error execution phase "
	succeeded             = "This node has joined the cluster|has initialized successfully"

	cloudInitLog  = "/var/log/cloud-init-output.log"
	recentFailure = time.Hour
)

// lastKubeadmError is the zero line unless the latest kubeadm failed. What it printed on a terminal is out of reach.
func lastKubeadmError(ctx context.Context, h Host) (failure unit.Line, err error) {
	if h.Journal == nil {
		return unit.Line{}, ErrOutOfSight
	}
	since := fmt.Sprintf("--since=-%.0fs", recentFailure.Seconds())
	ends, err := h.Journal.Entries(ctx, since, "--lines=1", "--grep="+lastLine+"|"+phaseFailed+"|"+succeeded)
	if len(ends) > 0 {
		var output string
		failure.Entry = ends[len(ends)-1]
		ends, err = h.Journal.Entries(ctx, since, "--lines=500", "--identifier="+failure.Program, fmt.Sprintf("--until=@%d", failure.Time.Unix()+2))
		for _, entry := range ends {
			output += entry.Text + "\n"
		}
		failure.Message = kubeadmsError(output)
	}
	if info, statErr := h.Root.Stat(cloudInitLog); statErr == nil && time.Since(info.ModTime()) < recentFailure && info.ModTime().After(failure.Time) {
		if output := h.tail(cloudInitLog, info.Size()); kubeadmEnded().MatchString(output) {
			failure.Time, failure.Message = info.ModTime(), kubeadmsError(output)
		}
	}
	return failure, err
}

var (
	kubeadmEnded   = lazy.Regexp(lastLine + "|" + phaseFailed + "|" + succeeded)
	endOfRun       = lazy.Regexp("(?m)^.*(?:" + lastLine + "|(" + succeeded + ")).*$")
	preflightError = lazy.Regexp(`\[ERROR [\w./-]+\]: .*`)
	phaseError     = lazy.Regexp(phaseFailed + `.*`)
	anyError       = lazy.Regexp(`(?m)^error: .*`)
)

// kubeadmsError is empty if the last run in the output succeeded.
func kubeadmsError(output string) string {
	ends, runs := endOfRun().FindAllStringSubmatch(output, -1), endOfRun().Split(output, -1)
	run := runs[len(runs)-1]
	if len(ends) > 0 && !strings.Contains(run, phaseFailed) {
		if ends[len(ends)-1][1] != "" {
			return ""
		}
		run = runs[len(runs)-2]
	}
	if faults := preflightError().FindAllString(run, -1); len(faults) > 0 {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(faults))), " ")
	}
	// The last is the surest to be kubeadm's own, since other programs may have written to the same log.
	lines := slices.Concat(strings.Split(strings.TrimSpace(run), "\n"), anyError().FindAllString(run, -1), phaseError().FindAllString(run, -1))
	return lines[len(lines)-1]
}

func (j *judge) judgeKubeadm() {
	failure := j.kubeadmError.value
	switch id, _, _ := strings.Cut(j.Discovery.Token, "."); {
	// A first join that has failed after kubelet's start looks like a repair.
	case j.Situation == gate.Joined || (j.Repairing && failure.Message == "") || j.Platform.IsBottlerocket():
		return
	case j.KubeadmRuns && j.Situation != gate.Unconfigured:
		j.add(check.Pass(check.Join, "it has configured kubelet"))
	case j.KubeadmRuns && j.tokenKnown.err != nil && kube.Denied(j.tokenKnown.err):
		j.add(check.Fail(check.JoinTokenUnknown, "kubeadm cannot read cluster-info without a credential: %s", j.quote(j.tokenKnown.err.Error())).
			Advise("Allow anonymous access to that ConfigMap, as kubeadm init does, or join with --discovery-file."))
	case j.KubeadmRuns && j.tokenKnown.err != nil:
		j.skip(string(check.Join), "the endpoint gave no answer about its token")
	case j.KubeadmRuns && !j.tokenKnown.value:
		j.add(check.Fail(check.JoinTokenUnknown, "kubeadm waits for the token %s, which the cluster does not have: it has expired, or was never created there", id))
	case j.KubeadmRuns:
		j.add(check.Fail(check.KubeadmRunning, "kubeadm is at work, and has not started kubelet yet"))
	case failure.Message != "":
		report := check.Fail
		if j.Pooled {
			report = check.Warn // that Machine is gone
		}
		c := report(check.KubeadmFailed, "kubeadm failed %s ago: %s", j.now.Sub(failure.Time).Round(time.Second), j.quote(failure.Message))
		if strings.Contains(failure.Message, "ip_forward contents are not set") {
			c = c.Advise("Run `echo net.ipv4.ip_forward=1 >/etc/sysctl.d/90-ip-forward.conf && sysctl -w net.ipv4.ip_forward=1`, and join again.")
		}
		j.add(c)
	case j.kubeadmError.err != nil:
		j.skip(string(check.Join), j.kubeadmError.err.Error())
	default:
		j.skip(string(check.Join), "it is not running, and neither the journal nor cloud-init's log has a recent error from it")
	}
}
