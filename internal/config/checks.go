package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodegate/internal/check"
)

// MaxChecks bounds the work that the operator's checks can cause.
const MaxChecks = 32

const checksPrefix = "checks."

// Kind is what one of the operator's checks looks at. Each kind is also a key of the check.
type Kind string

// The kinds.
const (
	TimeSynced Kind = "timeSynced"
	Mount      Kind = "mount"
	Unit       Kind = "unit"
	Command    Kind = "command"
	File       Kind = "file"
	URL        Kind = "url"
	Resource   Kind = "resource"
	CSIDriver  Kind = "csiDriver"
	Pod        Kind = "pod"
)

// Kinds lists the kinds.
var Kinds = []Kind{TimeSynced, Mount, Unit, Command, File, URL, Resource, CSIDriver, Pod}

// Values of a check's key holds.
const (
	HoldsRegistration = "registration"
	HoldsScheduling   = "scheduling"
	HoldsNothing      = "nothing"
)

// Check is one of the operator's checks. Values are comparable.
type Check struct {
	Name string
	Kind Kind
	// Value is the value of the kind's key. For a pod it is the selector, and for a command see Args.
	Value string
	// Namespace is a pod's, and CAFile a URL's.
	Namespace, CAFile string

	Holds                              string
	Timeout, Interval                  time.Duration
	SuccessThreshold, FailureThreshold int
}

// newCheck has node-problem-detector's timeout and interval.
func newCheck(name string) Check {
	return Check{Name: name, Holds: HoldsScheduling, Timeout: 5 * time.Second, Interval: 30 * time.Second, SuccessThreshold: 1, FailureThreshold: 1}
}

// Args is a command's program and arguments.
func (c Check) Args() []string { return strings.Split(c.Value, listSeparator) }

// keys has every key that the check could be given, without the prefix of its name.
func (c *Check) keys() map[string]field {
	kind := func(kind Kind, v values[string]) field {
		f := fieldOf(&c.Value, values[string]{v.Form, func(value string) (string, error) {
			c.Kind = kind
			return v.parse(value)
		}})
		if c.Kind != kind {
			f.get = func() string { return "" }
		}
		return f
	}
	return map[string]field{
		"timeSynced": kind(TimeSynced, trueOnly).means(
			"`true` passes while the kernel's clock is synchronized, by the rule of `timedatectl`."),
		"mount": kind(Mount, singlePaths).means(
			"A path at which something has to be mounted. An automount that is not mounted yet does not count."),
		"unit": kind(Unit, unitNames).means(
			"A systemd unit that has to be active. Without a type it is a service."),
		"command": kind(Command, commands).means(
			"A program and its arguments, as a list."),
		"file": kind(File, singlePaths).means(
			"A path that has to exist. It may be a device."),
		"url": kind(URL, httpURLs).means(
			"A URL that has to answer 2xx. No proxy is used."),
		"resource": kind(Resource, qualifiedNames).means(
			"A resource of which the Node has to have some allocatable, as kubelet has reported since this boot. kubelet reports every 10 s."),
		"csiDriver": kind(CSIDriver, qualifiedNames).means(
			"A CSI driver that has to be registered with kubelet, and to answer on its socket in `plugins_registry`."),
		"pod.selector": kind(Pod, selectors).means(
			"A label selector, as for `kubectl -l`. This node has to have such a pod, and each has to be Ready and to have started in this boot."),
		"pod.namespace": fieldOf(&c.Namespace, namespaces).means(
			"The namespace of the pods that `pod.selector` selects."),
		"caFile": fieldOf(&c.CAFile, paths).means(
			"A PEM file with the CA of `url`."),
		"holds": oneOf(&c.Holds, HoldsScheduling, HoldsRegistration, HoldsNothing).means(
			"What waits for the check. A resource, a CSI driver and a pod need the Node, so they cannot hold registration."),
		"timeout": duration(&c.Timeout, 100*time.Millisecond, 5*time.Minute).means(
			"The time that one run is given."),
		"interval": duration(&c.Interval, time.Second, 24*time.Hour).means(
			"The time between runs. While a hold waits for the check, it runs each second."),
		"successThreshold": fieldOf(&c.SuccessThreshold, thresholds).means(
			"The runs in a row that have to pass before the check passes."),
		"failureThreshold": fieldOf(&c.FailureThreshold, thresholds).means(
			"The runs in a row that have to fail before a check that passes fails."),
	}
}

// addKeys adds the check's keys to those of a config.
func (c *Check) addKeys(keys map[string]field) {
	for key, place := range c.keys() {
		keys[checksPrefix+c.Name+"."+key] = place
	}
}

// kindOf is empty unless the key is checks.NAME.KIND, or stands under that.
func kindOf(key string) (name string, kind Kind) {
	if parts := strings.Split(key, "."); len(parts) > 2 && parts[0]+"." == checksPrefix && slices.Contains(Kinds, Kind(parts[2])) {
		return parts[1], Kind(parts[2])
	}
	return "", ""
}

func (c Check) validate() error {
	switch {
	case c.Kind == "" && c.Namespace == "":
		return fmt.Errorf("has no kind; give it one of %s", strings.Trim(strings.ReplaceAll(fmt.Sprint(Kinds), " ", ", "), "[]"))
	case (c.Kind == Pod) != (c.Namespace != ""):
		return errors.New("needs both pod.namespace and pod.selector")
	case c.CAFile != "" && (c.Kind != URL || !strings.HasPrefix(c.Value, "https:")):
		return errors.New("has a caFile, which needs a url that begins with https")
	case c.Holds == HoldsRegistration && slices.Contains([]Kind{Resource, CSIDriver, Pod}, c.Kind):
		return fmt.Errorf("cannot hold registration, because a %s check needs the Node; use holds: scheduling", c.Kind)
	}
	return nil
}

// checkName keeps a name fit for a condition's type, a metric's label and a unit's name.
func checkName(name string) error {
	switch {
	case len(validation.IsDNS1123Label(strings.ToLower(name))) > 0:
		return fmt.Errorf("%.80q is not allowed as a check's name; use up to 63 letters, digits and hyphens", name)
	case slices.Contains(check.ReservedNames(), check.Name(name)):
		return fmt.Errorf("nodegate uses the name %q itself; give this check another", name)
	}
	return nil
}

// ForBottlerocket names the checks that cannot work there. Only a superpowered host container has a Node to look at.
func (c Config) ForBottlerocket(hasNode bool) error {
	var faults []error
	for _, own := range c.Checks {
		if own.Kind == Command {
			faults = append(faults, fmt.Errorf("checks.%s: a command cannot work on Bottlerocket, which has no shell to start it from; use another kind", own.Name))
		} else if own.Holds != HoldsRegistration && !hasNode {
			faults = append(faults, fmt.Errorf("checks.%s: this container exits before there is a Node; use holds: registration, or the host container", own.Name))
		}
	}
	return errors.Join(faults...)
}
