package agent

import (
	"context"
	"os"
	"reflect"
	"testing"
	"time"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register"
	"nodegate/test/fixture"
)

type fixedHost struct {
	register.Reader
	host register.Host
}

func (f *fixedHost) Observe(context.Context, config.Config) register.Host { return f.host }

func TestJoinsOwnSettingsLastFromTheJoinToTheReset(t *testing.T) {
	const (
		write, reboot, release = "write", "reboot", "release"
		own, hosts             = "own", "hosts"
	)
	type step struct {
		first     string
		situation gate.Situation
		join, ca  string
		want      string
	}
	joined := []step{{write, gate.Unconfigured, "", "", own}, {"", gate.WorkerJoin, "1", "A", own}, {"", gate.Joined, "", "A", own}}
	failed := []step{joined[0], joined[1], {"", gate.Unconfigured, "", "", hosts}}
	for name, story := range map[string][][]step{
		"a reboot, and then a reset":         {joined, {{reboot, gate.Joined, "", "A", own}, {"", gate.Unconfigured, "", "", hosts}, {"", gate.WorkerJoin, "2", "A", hosts}, {"", gate.Joined, "", "A", hosts}}},
		"a reboot during the hold":           {joined[:2], {{reboot, gate.WorkerJoin, "1", "A", own}, {"", gate.Joined, "", "A", own}}},
		"a reset that leaves the file":       {joined, {{"", gate.Unconfigured, "", "", hosts}, {"", gate.WorkerJoin, "2", "A", hosts}}},
		"a reset that no daemon has seen":    {joined, {{"", gate.WorkerJoin, "2", "B", hosts}, {"", gate.Joined, "", "B", hosts}}},
		"a next join with a file of its own": {joined, {{"", gate.Unconfigured, "", "", hosts}, {write, gate.WorkerJoin, "2", "B", own}}},
		"another try at the same cluster":    {failed, {{"", gate.WorkerJoin, "2", "A", own}}},
		"another cluster after a failure":    {failed, {{"", gate.WorkerJoin, "2", "B", hosts}}},
		"a release before kubelet's start":   {joined[:1], {{release, gate.Unconfigured, "", "", hosts}, {"", gate.WorkerJoin, "1", "A", hosts}}},
	} {
		t.Run(name, func(t *testing.T) {
			root, platform := fixture.Tree(t, map[string]string{"/config.yaml": byohID + "cni: {expect: hosts}"}), &fixedHost{}
			o := Options{Reader: platform, Root: root, StateDir: root.Path("/state"), ConfigPath: root.Path("/config.yaml"), JoinConfigPath: root.Path("/run/join.yaml")}
			written := time.Now().Add(-time.Hour)
			for i, s := range append(story[0][:len(story[0]):len(story[0])], story[1]...) {
				var releasedAt time.Time
				switch written = written.Add(time.Minute); s.first {
				case write:
					fixture.Write(t, root, "/run/join.yaml", "cni: {expect: own}")
					_ = os.Chtimes(o.JoinConfigPath, written, written)
				case reboot:
					_ = os.Remove(o.JoinConfigPath)
				case release:
					releasedAt = written
				}
				platform.host = register.Host{Host: gate.Host{Situation: s.situation, Join: s.join, OwnsKubeletStart: s.situation.Joining()}}
				platform.host.Cluster.CA = s.ca
				before, _ := LoadSettings(t.Context(), o)
				r := reading{host: platform.host, join: before.join}
				r.configCheck.OK = true
				r.keepJoinConfig(releasedAt)
				after, err := LoadSettings(t.Context(), o)
				if err != nil || after.CNI.Expect != s.want || after.ProviderID.Name != "byoh" || (s.first != release && !reflect.DeepEqual(before.Config, after.Config)) {
					t.Fatalf("step %d, %+v: %+v, then %+v, %v", i, s, before.CNI, after.CNI, err)
				}
			}
		})
	}
}
