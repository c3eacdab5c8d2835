package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/unit"
	"nodegate/test/fixture"
)

// These are for what the lab does not make. Its scenarios have the real programs' words.

// journalOf takes lines of "seconds ago|program|invocation|text".
func journalOf(lines ...string) unit.JournalFunc {
	return func(context.Context, ...string) (out []string, _ error) {
		for _, l := range slices.Backward(lines) {
			parts := strings.SplitN(l, "|", 4)
			ago, _ := time.ParseDuration(parts[0] + "s")
			entry, _ := json.Marshal(map[string]string{
				"__REALTIME_TIMESTAMP": fmt.Sprint(time.Now().Add(-ago).UnixMicro()), "SYSLOG_IDENTIFIER": parts[1], "INVOCATION_ID": parts[2], "MESSAGE": parts[3],
			})
			out = append(out, string(entry))
		}
		return out, nil
	}
}

func TestWhyKubeletExits(t *testing.T) {
	const noise, failed = `E1229 12:00:00.000000 7 kubelet.go:1] "Image garbage collection failed once" err="noise"`, "kubelet.service: Failed with result 'signal'."
	killedAfter40s := []string{"90|kubelet|a|" + noise, "50|systemd|a|kubelet.service: Main process exited, code=killed, status=9/KILL", "50|systemd|a|" + failed}
	for name, c := range map[string]struct {
		state unit.State
		log   []string
		want  string
	}{
		"killed":           {unit.State{Phase: unit.Exited, Invocation: "a"}, killedAfter40s, "status=9/KILL"},
		"not yet outlived": {unit.State{Phase: unit.Running, Invocation: "b", Restarts: 5, Age: 30 * time.Second}, killedAfter40s, "status=9/KILL"},
		"outlived":         {unit.State{Phase: unit.Running, Invocation: "b", Restarts: 5, Age: 45 * time.Second}, killedAfter40s, ""},
		"killed only once": {unit.State{Phase: unit.Running, Invocation: "b", Restarts: 1, Age: 6 * time.Second}, killedAfter40s, ""},
		"a panic":          {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|kubelet|a|panic: nil map", "2|kubelet|a|goroutine 1", "2|kubelet|a|" + noise}, "exits: panic: nil map"},
		"several lines": {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{
			`2|kubelet|a|E1229 12:00:00.000000 7 run.go:1] "command failed" err=<`, "2|kubelet|a|\tfirst", "2|kubelet|a|\twith token=hunter2", "2|kubelet|a| >",
		}, "exits: first with token=[redacted]"},
		"a script's trace": {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|pre.sh|a|+ curl -sf https://example.com/hunter2"}, "exits: + curl[redacted]"},
		"a script's error": {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|pre.py|a|Failed to run ['enrol', 'hunter2']"}, "exits: Failed to run [redacted]"},
		"a fatal script":   {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|node|a|Error: curl -H 'Site: hunter2'"}, "exits: Error: curl -H [redacted]"},
		"a trace with PS4": {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|pre.sh|a|+pre.sh:4: enrol hunter2"}, "exits: +pre.sh:4: enrol[redacted]"},
		"a pod's fatal hook": {unit.State{Phase: unit.Exited, Invocation: "a"}, append([]string{
			`95|kubelet|a|E1229 12:00:00.000000 7 a.go:1] "Hook failed" err="exited with 1: level=fatal msg=hunter2"`,
		}, killedAfter40s...), "status=9/KILL"},
		"the agent's error": {unit.State{Phase: unit.Exited, Invocation: "a"}, []string{"2|nodegate|a|ERROR nodegate the hold has failed", "1|nodegate|a|INFO nodegate idle"}, "the hold has failed"},
		"an empty journal":  {unit.State{Phase: unit.Exited, Invocation: "a"}, nil, "the journal does not say why"},
	} {
		j := &judge{Evidence: &Evidence{Host: Host{Journal: journalOf(c.log...)}}}
		j.kubelet.state.value = c.state
		j.readLog(t.Context(), &j.kubelet)
		if got := j.kubeletExit().Message; !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestLatestKubeadmErrorIsFound(t *testing.T) {
	const sum, swap, port = "error execution phase preflight: [preflight] Some fatal errors occurred:", "\t[ERROR Swap]: is on", "\t[ERROR Port-10250]: is in use"
	const discovery = "error execution phase preflight: couldn't validate the identity of the API Server"
	for name, c := range map[string]struct {
		journal         []string
		cloudInit, want string
	}{
		"each fault":          {journal: []string{"9|agent||" + sum, "9|agent||" + swap, "9|agent||" + port}, want: "[ERROR Port-10250]: is in use [ERROR Swap]: is on"},
		"the sum comes last":  {journal: []string{"9|agent||" + swap, "9|agent||" + sum}, want: "[ERROR Swap]: is on"},
		"only the latest try": {journal: []string{"90|agent||" + swap, "90|agent||" + lastLine, "9|agent||" + discovery, "9|agent||" + lastLine}, want: discovery},
		"before any phase":    {journal: []string{"9|agent||unknown flag: --x", "9|agent||" + lastLine, "8|agent||resetting"}, want: "unknown flag: --x"},
		"a later success":     {journal: []string{"90|agent||" + discovery, "9|agent||This node has joined the cluster:"}},
		"another's error":     {cloudInit: discovery + "\nmain.main\nerror: invalid literal source a\n", want: discovery},
		"cloud-init":          {cloudInit: "apt is done\n" + sum + "\n" + port + "\nfinished\n", want: "[ERROR Port-10250]: is in use"},
	} {
		e := &Evidence{Host: Host{Journal: journalOf(c.journal...), Root: fixture.Tree(t, map[string]string{cloudInitLog: c.cloudInit})}}
		if failure, err := lastKubeadmError(t.Context(), e.Host); err != nil || e.quote(failure.Message) != c.want {
			t.Errorf("%s: %q, %v", name, failure.Message, err)
		}
	}
}

func TestCgroupDrivers(t *testing.T) {
	for _, c := range []struct {
		kubelet, runtime string
		v2, tellsKubelet bool
		want             string
	}{
		{"systemd", "cgroupfs", true, false, "fault"}, {"systemd", "cgroupfs", false, false, "warning"}, {"cgroupfs", "systemd", false, false, "fault"},
		{"cgroupfs", "systemd", true, true, "nothing"}, {"systemd", "systemd", true, false, "nothing"}, {"systemd", "", true, false, "nothing"},
	} {
		j := &judge{Evidence: &Evidence{}}
		j.Root, j.CgroupDriver, j.cri.value = fixture.Tree(t, nil), c.kubelet, criView{cgroupDriver: c.runtime, tellsKubelet: c.tellsKubelet}
		if c.v2 {
			fixture.Write(t, j.Root, "/sys/fs/cgroup/cgroup.controllers", "")
		}
		found := j.driverMismatch()
		if got := cmp.Or(map[[2]bool]string{{true, false}: "fault", {false, true}: "warning"}[[2]bool{found.Faulty(), found.Warning}], "nothing"); got != c.want {
			t.Errorf("%+v: %s", c, found)
		}
	}
}

func TestOutputOfAPodsHookIsNotQuoted(t *testing.T) {
	hook := `Exec lifecycle hook ([/init.sh]) for Container "mq" failed - error: exited with 1: add_user app hunter2`
	line := fmt.Sprintf(`E0102 08:55:02.146162 7 a.go:1] "Error syncing pod, skipping" err=%q pod="shop/mq" podUID="u"`,
		fmt.Sprintf(`failed to "StartContainer" for "mq" with PostStartHookError: %q`, hook))
	root := fixture.Tree(t, map[string]string{"/pods/u/file": ""})
	j := &judge{Evidence: &Evidence{now: time.Now(), Host: Host{Journal: journalOf("2|kubelet|a|" + line), Root: root}}}
	j.PodsDir, j.Situation, j.kubelet.state.value = "/pods", gate.Joined, unit.State{Phase: unit.Running, Invocation: "a", Age: time.Hour}
	j.readLog(t.Context(), &j.kubelet)
	if got, want := j.judgePod(j.findStuck()[0]).Message, "mq of pod shop/mq does not start: Exec lifecycle hook [redacted]"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}
