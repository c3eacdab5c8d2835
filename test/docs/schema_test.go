package docs

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/providerid/provider"
	"nodegate/test/fixture"
)

// schema has the keywords of JSON Schema that the config needs.
type schema struct {
	Draft                string             `json:"$schema,omitempty"`
	Ref                  string             `json:"$ref,omitempty"`
	Definitions          map[string]*schema `json:"definitions,omitempty"`
	Title                string             `json:"title,omitempty"`
	Description          string             `json:"description,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Enum                 []json.RawMessage  `json:"enum,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Minimum              int                `json:"minimum,omitempty"`
	Maximum              int                `json:"maximum,omitempty"`
	Items                []*schema          `json:"items,omitempty"`
	MinItems             int                `json:"minItems,omitempty"`
	AdditionalItems      *schema            `json:"additionalItems,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	AdditionalProperties *schema            `json:"additionalProperties,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AnyOf                []*schema          `json:"anyOf,omitempty"`
	OneOf                []*schema          `json:"oneOf,omitempty"`
	AllOf                []*schema          `json:"allOf,omitempty"`
	If                   *schema            `json:"if,omitempty"`
	Then                 *schema            `json:"then,omitempty"`
	Not                  *schema            `json:"not,omitempty"`
}

var blank = &schema{Ref: "#/definitions/blank"}

func ofType(types ...string) *schema { return &schema{Type: types} }

// matching allows space around the value, as the parser does.
func matching(pattern string) *schema {
	return &schema{Type: []string{"string"}, Pattern: `^\s*(` + pattern + `)\s*$`}
}

func anyCase(words ...string) string {
	return regexp.MustCompile(`[a-z]`).ReplaceAllStringFunc(strings.Join(words, "|"), func(letter string) string { return "[" + letter + strings.ToUpper(letter) + "]" })
}

func enum(words ...string) *schema {
	s := &schema{}
	for _, word := range words {
		if word != "true" && word != "false" {
			word = strconv.Quote(word)
		}
		s.Enum = append(s.Enum, json.RawMessage(word))
	}
	return s
}

func schemaOfKey(key config.Key) *schema {
	s := &schema{Description: key.Meaning}
	if key.Most > 0 {
		s.Description += " From " + allowed(key) + "."
	}
	if key.Default != "" {
		s.Description += " The default is " + short(key.Default) + "."
	}
	if len(key.Words) > 0 { // an editor offers the enum
		s.AnyOf = append(s.AnyOf, enum(key.Words...), matching(anyCase(slices.Concat(key.Words, key.Synonyms)...)))
	}
	if key.Pattern != "" {
		s.AnyOf = append(s.AnyOf, matching(key.Pattern))
		// YAML makes a number or a boolean of some text. Samples show which numbers the pattern takes: a threshold's, any, or those without a sign.
		switch matches := regexp.MustCompile("^(" + key.Pattern + ")$").MatchString; {
		case matches("1000") && !matches("1001"):
			s.AnyOf = append(s.AnyOf, &schema{Type: []string{"integer"}, Minimum: 1, Maximum: 1000})
		case matches("-1"):
			s.AnyOf = append(s.AnyOf, ofType("number", "boolean"))
		case matches("1001"):
			number := map[bool]string{true: "number", false: "integer"}[matches("1.5")]
			s.AnyOf = append(s.AnyOf, &schema{Type: []string{number, "boolean"}, Not: &schema{Type: []string{"number"}, Maximum: -1}})
		}
	}
	if key.List {
		s.AnyOf = append(s.AnyOf, &schema{
			Type: []string{"array"}, MinItems: 1, Items: []*schema{{Type: []string{"string"}, Pattern: `^/[^\s,]*$`}}, AdditionalItems: ofType("string", "number", "boolean", "null"),
		})
	}
	if key.Name != "providerID.provider" { // that key may not be left blank
		s.AnyOf = append(s.AnyOf, blank)
	}
	return s
}

func section() *schema {
	return &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, AdditionalProperties: &schema{Not: &schema{}}}
}

func schemaOfKeys(keys []config.Key) *schema {
	root := section()
	for _, key := range keys {
		at, names := root, strings.Split(key.Name, ".")
		for _, name := range names[:len(names)-1] {
			if at.Properties[name] == nil {
				at.Properties[name] = section()
			}
			at = at.Properties[name]
		}
		at.Properties[names[len(names)-1]] = schemaOfKey(key)
	}
	return root
}

// has is true of an object in which that key has a value that matches.
func has(key string, value *schema) *schema {
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		value = &schema{Type: []string{"object"}, Required: []string{name}, Properties: map[string]*schema{name: value}}
	}
	return value
}

func given(key string) *schema {
	return has(key, &schema{Not: blank})
}

func configSchema() *schema {
	https, registration := matching(anyCase("https")+":.*"), has("holds", matching(anyCase(config.HoldsRegistration)))
	one := schemaOfKeys(config.CheckKeys())
	one.OneOf = []*schema{ofType("null")}
	for _, kind := range config.Kinds {
		one.OneOf = append(one.OneOf, given(string(kind)))
	}
	one.AllOf = []*schema{
		{If: given("pod"), Then: &schema{AllOf: []*schema{given("pod.namespace"), given("pod.selector")}}},
		{If: given("caFile"), Then: has("url", https)},
		{If: registration, Then: &schema{Not: &schema{AnyOf: []*schema{given("resource"), given("csiDriver"), given("pod")}}}},
	}
	var reserved []string
	for _, name := range check.ReservedNames() {
		reserved = append(reserved, string(name))
	}
	root := schemaOfKeys(config.Keys())
	root.Draft, root.Title = "http://json-schema.org/draft-07/schema#", "nodegate's config"
	root.Definitions = map[string]*schema{"blank": {AnyOf: []*schema{ofType("null"), matching("")}}}
	root.Description = "`nodegate validate` also checks the range of each duration, and the content of IDs, certificates, URLs, selectors and units' names."
	root.Properties["checks"] = &schema{
		Description: "Your own checks, by name. null removes a check of an earlier layer.", Type: []string{"object", "null"}, AdditionalProperties: one,
		PropertyNames: &schema{Pattern: `^[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$`, Not: enum(reserved...)},
	}
	root.AllOf = []*schema{
		{If: given("apiserver.ca"), Then: given("apiserver.endpoint")},
		{If: given("cni.healthCAFile"), Then: has("cni.healthURL", https)},
		{If: given("providerID.value"), Then: &schema{Not: given("providerID.file")}},
		{If: has("cni.source", matching(anyCase(config.SourceHost))), Then: &schema{
			Not: has("cni.moveLeftovers", &schema{AnyOf: []*schema{enum("true"), matching(anyCase("true", "yes", "on"))}}),
		}},
	}
	root.AllOf = append(root.AllOf, providerRules()...)
	return root
}

// providerRules say that a provider has either the whole ID or exactly the parts that it needs.
func providerRules() []*schema {
	is := func(names ...string) *schema { return has("providerID.provider", matching(anyCase(names...))) }
	whole := &schema{AnyOf: []*schema{given("providerID.value"), given("providerID.file")}}
	rules := []*schema{{If: whole, Then: &schema{AllOf: []*schema{given("providerID.provider"), {Not: is(provider.None)}}}}, {If: is(provider.Static), Then: whole}}
	for _, part := range slices.Sorted(maps.Keys(new(provider.Parts).ByName())) {
		users := slices.DeleteFunc(provider.Names(), func(name string) bool { return !slices.Contains(provider.PartsOf(name), part) })
		needed, isGiven := &schema{AllOf: []*schema{is(users...), {Not: whole}}}, given("providerID.parts."+part)
		rules = append(rules, &schema{If: needed, Then: isGiven}, &schema{If: isGiven, Then: needed})
	}
	return rules
}

const schemaFile = repo + "/packaging/config.schema.json"

func TestSchemaIsCurrent(t *testing.T) {
	var content strings.Builder
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(configSchema()); err != nil {
		t.Fatal(err)
	}
	fixture.Generated(t, schemaFile, "", content.String())
}

// onlyValidate matches the errors that take more than a schema to find.
var onlyValidate = regexp.MustCompile(`is out of range|must be longer than|providerID\.(value|parts): |` +
	`is not a label selector|holds no certificate|where the password ends|name of one unit`)

// samples are values as YAML, of which each key is given every one.
var samples = []string{
	"", "null", `""`, "true", "false", "True", "yes", "OFF", "auto", "0", "1", "15", "1000", "1001", "-1", "1.5", "[]", "[a]", "{a: b}",
	"15s", "2M", "1 s", "1m30s", "0.5s", "200ms", "99h", "5 minutes", "s", "15x",
	"observe", "Enforce", "release", "fail", "host", "DaemonSet", "registration", "nothing", "byoh", "AWS", "static", "tinkerbell", "something",
	"/data", "data/x", "/data/*", `" /data "`, "/bin/check --quick", "/bin/check | tee", "[/bin/check, --quick, 5]", "[check]", `["/bin/a b"]`, "[/bin/a, [b]]",
	"http://127.0.0.1:9099/ready", "HTTPS://example.com", "ftp://example.com", "http://", "example.com:6443", "https://[2001:db8::1]:6443/", "https://me@example.com",
	"https://example.com:99999", `":20258"`, "127.0.0.1:0", `"[::1]:80"`, "127.0.0.1", "nvidia.com/gpu", "a/b/c", "app=storage", "wg-quick@wg0.service", "kube_system", "a b",
}

func TestSchemaAndValidateAgree(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	files := []string{
		read(t, "packaging/config.yaml"), "", "hold:", "holds: {}", "[a]", "checks: null", "checks: {a: null}", "checks: {a: {}}", "checks: [a]", "checks: {cni: {file: /a}}",
		"checks: {hold: {file: /a}}", "checks: {a_b: {file: /a}}", "checks: {a: {file: /a, mount: /a}}", "checks: {a: {pod: {namespace: a}}}",
		"checks: {a: {resource: a/b, holds: registration}}", "checks: {a: {url: 'http://a', caFile: /a}}", "checks: {a: {url: 'https://a', caFile: /a}}",
		"cni: {source: host, moveLeftovers: true}", "cni: {healthURL: 'https://a', healthCAFile: /a}", "providerID: {provider: static, value: 'a://b', file: /a}",
		"providerID: {provider: static, value: 'a://b'}", "providerID: {provider: tinkerbell, parts: {namespace: a, hardware: 7}}",
	}
	for _, value := range samples {
		for _, key := range config.Keys() {
			files = append(files, nested(key.Name, value, ""))
		}
		for _, key := range config.CheckKeys() {
			beside := map[string]string{"pod.selector": "namespace: a", "pod.namespace": "selector: a"}[key.Name]
			if kind, _, _ := strings.Cut(key.Name, "."); !slices.Contains(config.Kinds, config.Kind(kind)) {
				beside = "url: https://example.com"
			}
			files = append(files, nested("checks.mine."+key.Name, value, beside))
		}
	}
	verdicts := map[string]int{}
	for _, file := range files {
		var document any // the validator takes whatever YAML gives
		if err := yaml.Unmarshal([]byte(file), &document); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		_, refusal := config.Parse("config.yaml", []byte(file))
		objection := compiled.Validate(document)
		switch {
		case (refusal == nil) == (objection == nil):
			verdicts[fmt.Sprint("both accept: ", refusal == nil)]++
		case refusal != nil && onlyValidate.MatchString(refusal.Error()):
			verdicts["only validate refuses"]++
		default:
			t.Errorf("%s\nvalidate: %v\nschema: %v", file, refusal, objection)
		}
	}
	t.Log(verdicts)
}

func nested(key, value, beside string) (file string) {
	names := strings.Split(key, ".")
	for depth, name := range names {
		file += "\n" + strings.Repeat("  ", depth) + name + ":"
	}
	return file + " " + value + "\n" + strings.Repeat("  ", len(names)-1) + beside
}
