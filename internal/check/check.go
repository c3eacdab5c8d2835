// Package check defines each check that the agent makes: its reasons and remedies, and which holds wait for it.
package check

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Name says what a check looks at.
type Name string

// Check is one finding. The zero value is a check that does not apply.
type Check struct {
	Name Name `json:"name"`
	OK   bool `json:"ok"`
	// Warning marks a check that is OK, in that it holds nothing, but deserves a look.
	Warning bool   `json:"warning,omitempty"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`

	// definition is nil for a built-in check.
	definition *Definition
}

// Pass is a check that found nothing wrong.
func Pass(name Name, format string, args ...any) Check {
	return Check{Name: name, OK: true, Reason: OK, Message: tidy(fmt.Sprintf(format, args...), maxMessage)}
}

// Unknown is a check without evidence yet. It is not OK.
func Unknown(name Name, why string) Check {
	return Check{Name: name, Reason: NotChecked, Message: why, Remedy: "Nothing, unless it lasts: then fix the first failing check."}
}

// Fail is a failed check, with its reason's remedy.
func Fail(reason Reason, format string, args ...any) Check {
	return Check{Name: reason.Check(), Reason: reason, Message: tidy(fmt.Sprintf(format, args...), maxMessage), Remedy: reasons[reason].remedy}
}

// Warn is a suspicion, or a fault that holding would not help.
func Warn(reason Reason, format string, args ...any) Check {
	c := Fail(reason, format, args...)
	c.OK, c.Warning = true, true
	return c
}

// FailOn is the zero Check if there is no error.
func FailOn(reason Reason, err error) Check {
	if err == nil {
		return Check{}
	}
	return Fail(reason, "%v", err)
}

// Applies reports whether the check was made at all.
func (c Check) Applies() bool { return c.Name != "" }

// Blocks reports whether the check applies and has not passed.
func (c Check) Blocks() bool { return c.Applies() && !c.OK }

// Faulty reports whether there is evidence of a fault, rather than a lack of evidence.
func (c Check) Faulty() bool { return c.Blocks() && !c.Reason.Pending() }

func (c Check) String() string {
	if c.Message == "" {
		return fmt.Sprintf("%s (%s)", c.Name, c.Reason)
	}
	return fmt.Sprintf("%s: %s (%s)", c.Name, c.Message, c.Reason)
}

const maxMessage, maxRemedy = 600, 1200

// urlPassword also finds a password that has a slash. It tells that from the port and the digest of an image.
var urlPassword = regexp.MustCompile(`://([^/\s]*|[^/\s:]*:\d*[^\d/\s]\S*)@`)

// Tidy makes text as safe to show as a check's message.
func Tidy(message string) string { return tidy(message, maxMessage) }

// tidy makes a message safe to show: parts of it come from other programs.
func tidy(message string, limit int) string {
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	message = urlPassword.ReplaceAllString(message, "://")
	if len(message) > limit {
		message = message[:limit] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}
