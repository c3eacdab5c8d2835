package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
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
	kind := func(kind Kind, parse func(string) (string, error)) field {
		f := fieldOf(&c.Value, func(value string) (string, error) {
			c.Kind = kind
			return parse(value)
		})
		f.list = kind == Command
		if c.Kind != kind {
			f.get = func() string { return "" }
		}
		return f
	}
	return map[string]field{
		"timeSynced":       kind(TimeSynced, onlyTrue),
		"mount":            kind(Mount, onePath),
		"unit":             kind(Unit, unitName),
		"command":          kind(Command, command),
		"file":             kind(File, onePath),
		"url":              kind(URL, checkURL),
		"resource":         kind(Resource, qualifiedName),
		"csiDriver":        kind(CSIDriver, qualifiedName),
		"pod.selector":     kind(Pod, selector),
		"pod.namespace":    fieldOf(&c.Namespace, namespace),
		"caFile":           fieldOf(&c.CAFile, absolute),
		"holds":            oneOf(&c.Holds, HoldsScheduling, HoldsRegistration, HoldsNothing),
		"timeout":          duration(&c.Timeout, 100*time.Millisecond, 5*time.Minute),
		"interval":         duration(&c.Interval, time.Second, 24*time.Hour),
		"successThreshold": fieldOf(&c.SuccessThreshold, threshold),
		"failureThreshold": fieldOf(&c.FailureThreshold, threshold),
	}
}

// CheckKeys lists the keys of one check.
func CheckKeys() []string { return slices.Sorted(maps.Keys(new(Check).keys())) }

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
	case check.Name(name).Reserved():
		return fmt.Errorf("nodegate uses the name %q itself; give this check another", name)
	}
	return nil
}

func onePath(value string) (string, error) {
	if strings.ContainsAny(value, "*?") {
		return "", errors.New("a pattern is not allowed; use one absolute path")
	}
	return absolute(value)
}

func onlyTrue(value string) (string, error) {
	if on, _ := boolean(value); !on {
		return "", fmt.Errorf("%q is not allowed; use true, or set the whole check to null", value)
	}
	return "true", nil
}

var (
	unitPattern = lazy.Regexp(`^[\w:.@\\-]{1,240}$`)
	unitSuffix  = lazy.Regexp(`\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)$`)
)

// unitName adds .service, as systemctl does.
func unitName(value string) (string, error) {
	if !unitPattern().MatchString(value) || strings.Contains(value+".", "@.") {
		return "", fmt.Errorf("%q is not allowed; use the name of one unit, such as chronyd.service", value)
	} else if !unitSuffix().MatchString(value) {
		value += ".service"
	}
	return value, nil
}

// checkURL refuses an @ after the host, since what was read as the host may then be the start of a password.
func checkURL(value string) (string, error) {
	if u, err := url.Parse(value); err == nil && u.Host != "" && atAfterHost(u) {
		return "", errPasswordsEnd
	}
	return httpURL(value)
}

// command does not quote a bad value, whose arguments may hold a secret.
func command(value string) (string, error) {
	if !strings.HasPrefix(value, "/") {
		return "", errors.New("the program has to have an absolute path; write a list such as [/usr/local/bin/check-raid, --quick]")
	}
	if program, _, _ := strings.Cut(value, listSeparator); strings.ContainsAny(program, " \t\n,") {
		return "", errors.New("the first item has a space or a comma; make the program and each argument an item of its own")
	}
	return value, nil
}

func qualifiedName(value string) (string, error) {
	if len(validation.IsQualifiedName(value)) > 0 {
		return "", fmt.Errorf("%q is not allowed; use a name such as nvidia.com/gpu or ebs.csi.aws.com", value)
	}
	return value, nil
}

func selector(value string) (string, error) {
	if parsed, err := labels.Parse(value); err == nil && !parsed.Empty() {
		return value, nil
	}
	return "", fmt.Errorf("%q is not a label selector; write one as for kubectl -l, such as app=storage", value)
}

func threshold(value string) (int, error) {
	if n, err := strconv.Atoi(value); err == nil && n >= 1 && n <= 1000 {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not allowed; use a whole number from 1 to 1000", value)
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
