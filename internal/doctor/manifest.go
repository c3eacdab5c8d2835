package doctor

import (
	"nodegate/internal/check"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

var (
	manifestRefused      = lazy.Regexp(`^(Could not process manifest file|Unable to process watch event)`)
	manifestFile         = lazy.Regexp(`(?: path="|config file \\")([^"\\]+)`)
	controlPlaneManifest = lazy.Regexp(`/(etcd|kube-(apiserver|controller-manager|scheduler|vip))\.ya?ml$`)
)

// badManifest is for a static pod's file that has not been changed since kubelet refused it.
func (j *judge) badManifest() check.Check {
	var found []check.Check
	for _, l := range j.recent().only(func(l unit.Line) bool { return manifestRefused().MatchString(l.Message) }) {
		match := manifestFile().FindStringSubmatch(l.Text)
		if match == nil {
			continue
		}
		if info, err := j.Root.Stat(match[1]); err == nil && info.ModTime().Before(l.Time) {
			report := check.Warn
			if controlPlaneManifest().MatchString(match[1]) {
				report = check.Fail
			}
			found = append(found, report(check.PodFailing, "kubelet refuses %s: %s", match[1], j.quote(l.Err)).Advise("Correct that file; kubelet reads it again by itself."))
		}
	}
	return check.NewSet(found...).Get(check.Pods)
}
