package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const clean = "providerID:\n  provider: byoh\nhold:\n  timeout: 4m\n  onTimeout: fail\n  afterReboot: true\n"

func TestFormsThatPeopleType(t *testing.T) {
	want := Default()
	want.ProviderID.Name, want.Hold = "byoh", Hold{Mode: "enforce", Cordon: Auto, Timeout: 4 * time.Minute, OnTimeout: "fail", AfterReboot: true}
	want.NamesProvider = true
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": string(wide),
		"markers":     "---\n" + clean + "---\n",
		"JSON":        "{\n\t\"providerID\": {\"provider\": \"byoh\"},\n\t\"hold\": {\"timeout\": \"4m\", \"onTimeout\": \"fail\", \"afterReboot\": true}\n}",
		"letter case": strings.NewReplacer("byoh", "BYOH", "fail", "Fail", "true", "Yes", "4m", "4 M").Replace(clean),
		"blank keys":  clean + "cni:\napiserver:\n  stableFor:\n",
		"round trip":  shown(t, want),
	} {
		if got, err := Parse("f", []byte(text)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
	for _, text := range []string{"", "\n", "# nothing\n", "\ufeff", "{}", "---\n"} {
		if got, err := Parse("f", []byte(text)); !reflect.DeepEqual(got, Default()) || err != nil {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestErrorsNameTheFileTheKeyAndWhatIsAllowed(t *testing.T) {
	for text, want := range map[string]string{
		"hold:\n  timout: 5m":                                       `line 2: unknown key "hold.timout"; did you mean hold.timeout? allowed here: afterReboot, cordon, firstControlPlane, karpenterStartupTaints, mode, onTimeout, timeout, whenCNIBreaks`,
		"providerID:\n  provider:\n":                                "providerID.provider is blank",
		"providerID:\n  provider:\u00a0byoh":                        "replace the no-break spaces",
		"```yaml\nhold: {}\n```":                                    "remove the ``` lines",
		"providerId: {}":                                            "did you mean providerID?",
		"stableFor: 5s":                                             "did you mean apiserver.stableFor?",
		"hold.timeout: 5m":                                          "on a line of its own",
		"apiserver: {stableFor: 15}":                                "apiserver.stableFor: 15 has no unit; write a duration such as 15s",
		"apiserver: {stableFor: -5s}":                               "apiserver.stableFor: -5s is out of range; use a duration from 1ms to 1h",
		"hold: {timeout: 5 minutes}":                                `hold.timeout: "5 minutes" is not a duration`,
		"hold: {timeout: 1 5m}":                                     `"1 5m" is not a duration`,
		"cni: {healthURL: 'http://me:1/2@host'}":                    "where the password ends",
		"checks: {a: &a {file: /a}, b: {<<: *a}}":                   "merge key << is not supported",
		"metrics: {port: 9100}":                                     `"metrics.port"; allowed here: address`,
		"hold: {timeout: 10s}":                                      "hold.timeout (10s) must be longer than apiserver.stableFor (15s)",
		"hold: {onTimeout: wait}":                                   `hold.onTimeout: "wait" is not allowed; use one of release, fail`,
		"hold: {onTimeout: [fail]}":                                 "hold.onTimeout takes one value, not a list or a section; use one of release, fail",
		"hold: {afterReboot: 1}":                                    "hold.afterReboot: \"1\" is not allowed; use true or false",
		"hold: 5m":                                                  `hold must hold "key: value" lines, with the keys afterReboot`,
		"hold: {timeout: 1m, timeout: 2m}":                          "hold.timeout is given twice",
		"cni: {}\n---\nhold: {}":                                    "a second YAML document",
		"hold:\n\ttimeout: 5m":                                      "indent with spaces",
		"cni: {expect: “cilium”}":                                   "typographic quotes",
		"cni: {source: host, moveLeftovers: on}":                    "cni.moveLeftovers must be false with cni.source: host",
		"apiserver: {endpoint: 'http://a'}":                         "apiserver.endpoint: not an apiserver address",
		"metrics: {address: 20258}":                                 `use an address such as ":20258"`,
		"providerID: {provider: static}":                            "provider static needs providerID.value or providerID.file",
		"providerID: {value: 'a://b'}":                              "need a providerID.provider other than none",
		"providerID: {provider: static, value: PROVIDER_ID}":        "providerID.value: malformed providerID",
		"providerID: {provider: tinkerbell, parts: {namespace: a}}": "needs providerID.parts.hardware",
		"providerID: {provider: tinkerbell, parts: {namespace: a, hardware: 'B'}}": "providerID.parts: malformed",
		"providerID: {provider: byoh, parts: {region: a}}":                         "providerID.parts.region would not be used",
	} {
		if _, err := Parse("the.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "the.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v\nwant %s", text, err, want)
		}
	}
}

func TestHugeFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("#"+strings.Repeat("x", 1<<20)), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{path, "/dev/zero"} {
		if _, err := ReadLayers(file); err == nil || !strings.Contains(err.Error(), file+": larger than 1 MiB") {
			t.Error(err)
		}
	}
}

func TestPackagedConfigShowsTheRealDefaults(t *testing.T) {
	content, err := os.ReadFile("../../packaging/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.ProviderID.Name, want.NamesProvider = "auto", true
	uncommented := regexp.MustCompile(`(?m)^  # (\w+: ("?:?\w+"?))$`).ReplaceAll(content, []byte("  $1"))
	for _, text := range [][]byte{content, uncommented} {
		if got, err := Parse("f", text); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v, %v", got, err)
		}
	}
}

// An upgrade replaces the file under a `wait` of the released version, which refuses a section that it does not know.
func TestPackagedConfigHasOnlyReleasedSections(t *testing.T) {
	content, err := os.ReadFile("../../packaging/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	sections := regexp.MustCompile(`(?m)^\w+`).FindAllString(string(content), -1)
	if got := strings.Join(sections, " "); got != "providerID apiserver cni hold metrics" {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("a: &a {hold: *a}\nhold: *a\napiserver: {endpoint: '[::1]:6443'}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		c, err := Parse("f", content)
		if err != nil {
			return
		}
		c.NamesProvider = true // what is shown always names one
		if again, err := Parse("f", []byte(shown(t, c))); !reflect.DeepEqual(again, c) {
			t.Fatalf("%s reads back as %+v, %v", shown(t, c), again, err)
		}
	})
}

func shown(t *testing.T, c Config) string {
	text, err := c.YAML(nil)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEndpointIsReadBackAsItIsShown(t *testing.T) {
	for _, given := range []string{"https://[fe80::1%25eth0]:6443", "https://[fd00::1]:6443", "https://a/b%3Fc"} {
		if got, err := endpoint(given); got != given {
			t.Errorf("%s: %s, %v", given, got, err)
		}
	}
}

func TestMetricsAddressAsPeopleTypeIt(t *testing.T) {
	for given, want := range map[string]string{"*:20258": ":20258", "false": MetricsOff, "OFF": MetricsOff} {
		if got, err := listenAddress(given); got != want {
			t.Errorf("%s: %s, %v", given, got, err)
		}
	}
}

func TestContentInPlaceOfAPathIsNotQuoted(t *testing.T) {
	if _, err := absolute("users: [{user: {token: SECRET}}]"); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Error(err)
	}
}

func TestURLWhosePasswordIsCutShortIsRefused(t *testing.T) {
	for password, refused := range map[string]bool{"P@hunter2#": true, "P@hunter2?": true, "P@hunter2/x": true, "P@hunter2": false} {
		_, _, err := Merge(Layer{Content: []byte("cni: {healthURL: 'http://me:" + password + "@127.0.0.1/a'}")})
		if (err != nil) != refused || (refused && strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: %v", password, err)
		}
	}
}
