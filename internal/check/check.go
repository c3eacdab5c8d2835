// Package check is the vocabulary in which the agent says what it sees, why it holds, and what to do.
package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Name says what a check looks at.
type Name string

// The checks.
const (
	Config        Name = "config"
	Kubelet       Name = "kubelet"
	Etcd          Name = "etcd"
	Endpoint      Name = "endpoint"
	ProviderID    Name = "providerID"
	Runtime       Name = "runtime"
	Node          Name = "node"
	CNI           Name = "cni"
	EtcdEndpoints Name = "etcd-endpoints"
	CNILeftovers  Name = "cni-leftovers"
	Agent         Name = "agent"
)

// Names lists the checks, causes before their effects.
var Names = []Name{Config, Kubelet, Etcd, Endpoint, ProviderID, Runtime, Node, CNI, EtcdEndpoints, CNILeftovers, Agent}

// Check is one finding. The zero value is a check that does not apply.
type Check struct {
	Name Name `json:"name"`
	OK   bool `json:"ok"`
	// Warning marks a check that is OK, in that it holds nothing, but deserves a look.
	Warning bool   `json:"warning,omitempty"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Pass is a check that found nothing wrong.
func Pass(name Name, format string, args ...any) Check {
	return Check{Name: name, OK: true, Reason: OK, Message: tidy(fmt.Sprintf(format, args...))}
}

// Unknown is a check without evidence yet. It is not OK.
func Unknown(name Name, why string) Check {
	return Check{Name: name, Reason: NotChecked, Message: why, Remedy: "Nothing, unless it lasts: then mend the first failing check."}
}

// Fail is a failed check, with its reason's remedy.
func Fail(reason Reason, format string, args ...any) Check {
	entry := catalogue[reason]
	return Check{Name: entry.check, Reason: reason, Message: tidy(fmt.Sprintf(format, args...)), Remedy: entry.remedy}
}

// Warn is a suspicion, or a fault that holding would not help.
func Warn(reason Reason, format string, args ...any) Check {
	c := Fail(reason, format, args...)
	c.OK, c.Warning = true, true
	return c
}

// Applies reports whether the check was made at all.
func (c Check) Applies() bool { return c.Name != "" }

// Blocks reports whether the check applies and has not passed.
func (c Check) Blocks() bool { return c.Applies() && !c.OK }

// Faulty reports whether there is evidence of a fault, rather than a lack of evidence.
func (c Check) Faulty() bool { return c.Blocks() && !c.Reason.Pending() }

func (c Check) String() string { return fmt.Sprintf("%s: %s (%s)", c.Name, c.Message, c.Reason) }

// Ordered returns the checks that apply, in the order of Names.
func Ordered(checks ...Check) []Check {
	checks = slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return !c.Applies() })
	slices.SortStableFunc(checks, func(a, b Check) int { return slices.Index(Names, a.Name) - slices.Index(Names, b.Name) })
	return checks
}

// RootCauses returns the checks that block, less those that only follow from another. Faults come first.
func RootCauses(checks []Check) []Check {
	var faults, pending []Check
	for _, c := range Ordered(checks...) {
		explained := slices.ContainsFunc(checks, func(cause Check) bool { return cause.Faulty() && follows(c, cause) })
		switch {
		case !c.Blocks() || explained:
		case c.Faulty():
			faults = append(faults, c)
		default:
			pending = append(pending, c)
		}
	}
	return append(faults, pending...)
}

func follows(effect, cause Check) bool {
	unchecked := effect.Reason == NotChecked
	switch cause.Name {
	case Config:
		return unchecked
	case Kubelet:
		return unchecked || (cause.Reason == SettingsUnavailable && effect.Name == ProviderID)
	case Etcd:
		return effect.Reason == ReadyzFailing || effect.Name == Node
	case Endpoint:
		return effect.Name == Node
	case Runtime:
		return effect.Name == CNI && unchecked
	default:
		return false
	}
}

const maxMessage = 600

var urlPassword = regexp.MustCompile(`://[^/\s]*@`)

// tidy makes a message safe to show: parts of it come from other programs.
func tidy(message string) string {
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	message = urlPassword.ReplaceAllString(message, "://")
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}
