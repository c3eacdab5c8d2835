package provider

import (
	"fmt"
	"strings"

	"nodegate/internal/lazy"
)

const maxLength = 512

var (
	// What shells, systemd, Jinja, cloud-init, Ansible, Go templates and sed leave behind when a value is missing.
	placeholder = lazy.Regexp(`PROVIDER_?ID|(^|[^A-Z])(CHANGE|REPLACE)_?ME($|[^A-Z])|(?i:CI_MISSING_JINJA_VAR)|__omit_place_holder__|AnsibleUndefined|/N/?A$|[{}` + "`" + `]|\[\[|\$[(\w]|<.*>|ds\.meta_data|` +
		`%[!G-Zg-z]|%[a-f]($|/)|__[A-Z][A-Z_]*__|@[A-Z][A-Z_]*@|(^|/)\(?(None|null|NULL|nil|undefined)\)?($|/)`)
	// Windows writes a UUID in braces.
	bracedUUID  = lazy.Regexp(`\{[[:xdigit:]-]{36}\}`)
	unprintable = lazy.Regexp(`[^!-~\pL]|["'\\]`)
	// Anything else would be escaped by Bottlerocket's template.
	unsafeCharacter = lazy.Regexp(`[^A-Za-z0-9._:/+~()@,%-]`)
	// Firmware without a UUID reports all zeros or all ones, or this pattern. cloud-init without a data source has one ID for all hosts.
	blankPart = lazy.Regexp(`(?i)/((s\.)?i-0*|[0-]{32,}|[f-]{32,}|0\.0\.0\.0|iid-datasource(-none)?|03000200-0400-0500-0006-000700080009)(/|$)`)
)

// Plausible says why id cannot be any provider's. A Node keeps its ID for life, so doubt counts against it.
func Plausible(id string) error {
	scheme, path, _ := strings.Cut(id, "://")
	// IBM's IDs have two parts that are always empty.
	gap := scheme != "ibm" && strings.Contains(strings.TrimLeft(path, "/"), "//")
	var fault string
	switch {
	case id == "":
		fault = "is empty"
	case len(id) > maxLength:
		return fmt.Errorf("%w: it is longer than %d characters", ErrMalformed, maxLength)
	case strings.ContainsAny(id, "\r\n"):
		// The text is not quoted, since it comes from some other file, which may be secret.
		return fmt.Errorf("%w: it has more than one line", ErrMalformed)
	case strings.HasPrefix(id, "-"):
		fault = "is the next flag, so the value is missing"
	case placeholder().MatchString(bracedUUID().ReplaceAllString(id, "")):
		fault = "holds a placeholder that was never filled in"
	case unprintable().MatchString(id):
		fault = fmt.Sprintf("holds %q", unprintable().FindString(id))
	case strings.HasSuffix(id, "/") || strings.HasSuffix(id, ":") || gap:
		fault = "has an empty part"
	case blankPart().MatchString(id):
		fault = "has a part that stands for no value"
	default:
		return nil
	}
	return fmt.Errorf("%w: %q %s", ErrMalformed, id, fault)
}

// Acceptable checks an ID that the agent did not make. Its error says why the named Node must not have the ID.
func Acceptable(id, nodeName string) error {
	if err := Plausible(id); err != nil {
		return err
	}
	if strings.HasPrefix(strings.ToLower(id), "byoh:") && !strings.HasPrefix(id, "byoh://"+nodeName+"/") {
		return fmt.Errorf("%w: %q does not name this Node, %s, so BYOH refuses it", ErrMalformed, id, nodeName)
	}
	return nil
}
