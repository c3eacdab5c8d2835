package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodegate/internal/lazy"
)

const unitCharacters = `[\w:.@\\-]{1,240}`

// These kinds of value are only for the keys of a check.
var (
	trueOnly       = values[string]{Form{Words: []string{"true"}, Synonyms: []string{"yes", "on"}}, onlyTrue}
	singlePaths    = values[string]{Form{Pattern: `/[^*?]*`}, onePath}
	unitNames      = values[string]{Form{Pattern: unitCharacters}, unitName}
	commands       = values[string]{Form{Pattern: "/[^\\s,\"'`$|&;<>(){}*?\\\\#]*(\\s[^\"'`$|&;<>(){}*?\\\\#]*)?", List: true}, command}
	qualifiedNames = values[string]{Form{Pattern: `([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?`}, qualifiedName}
	selectors      = values[string]{anyText.Form, selector}
	thresholds     = values[int]{Form{Pattern: `\+?0*([1-9]\d{0,2}|1000)`}, threshold}
)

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
	unitPattern = lazy.Regexp("^" + unitCharacters + "$")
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
