package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const everyKind = `checks:
  clock:   {timeSynced: true, holds: registration}
  data:    {mount: /data/, holds: Registration}
  vpn:     {unit: wg-quick@wg0, holds: registration}
  raid:    {command: [/usr/local/bin/check-raid, --quick, 5, "", "a b: $c"], holds: registration}
  driver:  {file: /run/nvidia/validations/driver-ready, timeout: 2s, interval: 1m, successThreshold: 3, failureThreshold: 2}
  falco:   {url: "https://127.0.0.1:8765/healthz", caFile: /ca.pem, holds: nothing}
  gpu:     {resource: nvidia.com/gpu}
  volumes: {csiDriver: ebs.csi.aws.com}
  storage: {pod: {namespace: kube-system, selector: app=storage}}
`

func byName(c Config, name string) Check {
	if i := slices.IndexFunc(c.Checks, func(c Check) bool { return c.Name == name }); i >= 0 {
		return c.Checks[i]
	}
	return Check{}
}

func TestEveryKindIsReadAndShownAgain(t *testing.T) {
	c, err := Parse("f", []byte(everyKind))
	if err != nil || len(c.Checks) != len(Kinds) {
		t.Fatal(c.Checks, err)
	}
	want := Check{
		Name: "driver", Kind: File, Value: "/run/nvidia/validations/driver-ready", Holds: HoldsScheduling,
		Timeout: 2 * time.Second, Interval: time.Minute, SuccessThreshold: 3, FailureThreshold: 2,
	}
	if byName(c, "driver") != want || byName(c, "vpn").Value != "wg-quick@wg0.service" || byName(c, "data").Value != "/data" ||
		!slices.Equal(byName(c, "raid").Args(), []string{"/usr/local/bin/check-raid", "--quick", "5", "", "a b: $c"}) {
		t.Errorf("%+v", c.Checks)
	}
	if again, err := Parse("f", []byte(shown(t, c))); err != nil || !reflect.DeepEqual(again.Checks, c.Checks) {
		t.Errorf("%v\n%s", err, shown(t, c))
	}
	if c, err = Parse("f", []byte("checks: {a: {command: /bin/check  --quick}}")); err != nil || len(c.Checks[0].Args()) != 2 {
		t.Error(c.Checks, err)
	}
}

func TestChecksMergeByName(t *testing.T) {
	c, _, err := merge(everyKind, "checks:\n  gpu: null\n  driver: {holds: nothing, unit: null}\n  storage: {file: /a, mount: null}\n  falco: {file: /f}\n  vpn:\n  more: {file: /b}", "checks: {clock: ~}", "checks: {clock: {file: /c}}")
	switch driver := byName(c, "driver"); {
	case err != nil, byName(c, "gpu").Name != "", byName(c, "vpn").Kind != Unit, byName(c, "more").Kind != File,
		driver.Holds != HoldsNothing || driver.SuccessThreshold != 3,
		byName(c, "storage").Kind != File || byName(c, "storage").Namespace != "",
		byName(c, "clock").Holds != HoldsScheduling:
		t.Errorf("%+v, %v", c.Checks, err)
	}
	if c, _, err = merge(everyKind, "checks: null"); err != nil || len(c.Checks) > 0 {
		t.Error(c.Checks, err)
	}
}

func TestWrongCheckIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a: {holds: nothing}":                            "checks.a has no kind; give it one of timeSynced, mount,",
		"a:":                                             "checks.a has no kind",
		"a: {file: /a, mount: /b}":                       "has the kinds mount and file",
		"a: {fiel: /a}":                                  "did you mean checks.a.file?",
		"a: /data":                                       `checks.a must hold "key: value" lines`,
		"a: {file: data}":                                "use an absolute path",
		"a: {command: [check-raid]}":                     "absolute path",
		"a: {command: []}":                               "absolute path",
		"a: {command: '/bin/a hunter2 | b'}":             "without a shell",
		"a: {command: [/bin/a, {b: hunter2}]}":           "takes a list",
		"a: {command: [/bin/a --password=hunter2]}":      "an item of its own",
		"a: {command: [/bin/a, !hunter2 ]}":              "begins with !",
		"a: {command: /bin/a, --password, hunter2}":      "no known key",
		"a: {url: http://me:a,hunter2@host}":             "no known key",
		"a: {url:'http://me:hunter2@host'}":              "no known key",
		"a: {url: 'http://hunter2:2024#x@host'}":         "where the password ends",
		"a: {command: '/bin/a,--password=hunter2'}":      "an item of its own",
		"a: {url:http://me:hunter2@host holds: nothing}": "no known key",
		"{a:http://me:hunter2@host}":                     "no known key",
		"a: {holds: nothing\n    - hunter2}":             "items of a list follow it",
		"a: {holds: nothing\n    https://a/hunter2}":     "its value is not allowed",
		"a: {unit: /bin/a -p hunter2}":                   "one unit",
		"a: {url: 'me:hunter2@host'}":                    "not a URL",
		"a: {url: 'http://a', caFile: /ca}":              "begins with https",
		"a: {timeSynced: false}":                         "set the whole check to null",
		"a: {unit: getty@.service}":                      "one unit",
		"a: {file: /dev/nvidia*}":                        "a pattern",
		"a: {unit: 'a b'}":                               "one unit",
		"a: {resource: a/b, holds: registration}":        "cannot hold registration",
		"a: {pod: {selector: a=b}}":                      "needs both",
		"a: {pod: {namespace: a}}":                       "needs both",
		"a: {pod: {namespace: a, selector: 'a: b'}}":     "not a label selector",
		"a: {pod: {namespace: a, selector: {a: b}}}":     "such as app=storage",
		"a: {file: /a, successThreshold: 0}":             "from 1 to 1000",
		"a: {file: /a, interval: 5}":                     "has no unit",
		"cni: {file: /a}":                                `uses the name "cni" itself`,
		"my.check: {file: /a}":                           "letters, digits and hyphens",
		"- name: a":                                      "not a list",
	} {
		_, err := Parse("f", []byte("checks:\n  "+text))
		if err == nil || !strings.HasPrefix(err.Error(), "f: line 2: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %s", text, err, want)
		}
	}
}

func TestValueThatIsTakenForAnAliasIsNotQuoted(t *testing.T) {
	_, err := Parse("f", []byte("checks: {a: {command: [/bin/a, *hunter2]}}"))
	if err == nil || !strings.Contains(err.Error(), "put it in quotes") || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestAtMost32Checks(t *testing.T) {
	text := "checks:\n"
	for i := range MaxChecks {
		text += fmt.Sprintf("  c%02d: {file: /a}\n", i)
	}
	if _, _, err := merge(text); err != nil {
		t.Error(err)
	}
	if _, _, err := merge(text, "checks: {z: {file: /a}}"); err == nil || !strings.Contains(err.Error(), "b: line 1: there are 33 checks; at most 32") {
		t.Error(err)
	}
}

func TestChecksThatCannotWorkOnBottlerocketAreNamed(t *testing.T) {
	c, _ := Parse("f", []byte(everyKind))
	if err := c.ForBottlerocket(true); err == nil || strings.Count(err.Error(), "checks.") != 1 || !strings.Contains(err.Error(), "checks.raid") {
		t.Error(err)
	}
	if err := c.ForBottlerocket(false); err == nil || !strings.Contains(err.Error(), "checks.gpu") || strings.Contains(err.Error(), "checks.data") {
		t.Error(err)
	}
}
