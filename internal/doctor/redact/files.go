package redact

import (
	"encoding/json"
	"regexp"
	"strings"

	"nodegate/internal/lazy"
)

// Anyone can invent a CNI setting or a variable, and name it as they like. So in these files a value stays only if it is known to be harmless.

// restOfWord is one more piece of a word, quoted or not.
const restOfWord = `(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\\.|[^\s"'])`

var (
	// jsonString also finds the strings of a file that does not parse. A string that is followed by a colon is a key.
	jsonString    = lazy.Regexp(`"((?:[^"\\\n]|\\.)*)(?:"(\s*:)?)?`)
	harmlessKey   = lazy.Regexp(`(?i)^(cniVersions?|name|type|bridge|master|device|mode|backend|log_?level|datastore_type|nodename|clusterNetwork|vethPrefix)$`)
	harmlessValue = lazy.Regexp(`^(|true|false|\d{1,5}|\d+(\.\d+)+(/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*(/\d+)?|\w+://[\w.:\[\]-]*/?)$`)
	path          = lazy.Regexp(`^(/[a-z0-9][\w.@-]*)+/?$`)
	secretNumber  = lazy.Regexp(`("` + secretName + `"\s*:\s*)-?\d[\d.eE+-]*`)
	namesSecret   = lazy.Regexp(`^` + secretName + `$`)

	// In each of these, the first group is a variable's name and the second its value.
	envFileLine      = lazy.Regexp(`(?m)^[ \t#;]*(?:(?:export|declare|readonly|typeset) +(?:-\w+ +)*)?(\w+)[ \t]*=[ \t]*((?:"(?:[^"\\]|\\[\s\S])*"|'[^']*')*(?:\\\n|.)*)`)
	doubleQuoted     = lazy.Regexp(`[=\s]"([A-Za-z_]\w*)=((?:[^"\\\n]|\\[\s\S])*(?:"` + restOfWord + `+)?)`)
	singleQuoted     = lazy.Regexp(`[=\s]'([A-Za-z_]\w*)=((?:[^'\\\n]|\\[\s\S])*(?:'` + restOfWord + `+)?)`)
	bareVariable     = lazy.Regexp(`(?:Environment=|\\\n|[ \t])([A-Za-z_]\w*)=(` + restOfWord + `*)`)
	exported         = lazy.Regexp(`(?m)^[ \t#]*export +\w+=\S*[ \t]+([A-Za-z_]\w*)=(.*)`)
	section          = lazy.Regexp(`(?m)^\s*\[\w+\]`)
	reference        = lazy.Regexp(`^\$+\{?[A-Za-z_?]\w*\}?;?$`)
	kubeVariable     = lazy.Regexp(`(?i)kube`)
	harmlessVariable = lazy.Regexp(`(?i)^(nodegate_\w*|\w*_proxy|path|home|godebug|gomaxprocs|gogc|gomemlimit|gotraceback|extend_timeout_usec)$`)
)

// CNIConfig keeps the keys, numbers, addresses and paths, and the few values that say which network it is.
func (r *Redactor) CNIConfig(text string) string {
	var key string
	isJSON := json.Valid([]byte(text))
	text = jsonString().ReplaceAllStringFunc(text, func(literal string) string {
		parts := jsonString().FindStringSubmatch(literal)
		switch value, isKey := parts[1], parts[2] != ""; {
		case isKey:
			key = value
		case namesSecret().MatchString(key):
			r.Know(value)
			return `"` + Mark + `"`
		case !harmlessKey().MatchString(key) && !path().MatchString(value) && !harmlessValue().MatchString(value):
			return `"` + Mark + `"`
		default:
			return `"` + r.Settings(value) + strings.TrimPrefix(literal, `"`+value)
		}
		return literal
	})
	if !isJSON {
		return r.Settings(text) // its values need not be in quotes
	}
	return secretNumber().ReplaceAllString(text, `$1"`+Mark+`"`)
}

// EnvFile keeps the variables that kubelet and the runtimes are known to read, and paths.
func (r *Redactor) EnvFile(text string) string { return r.variables(text, envFileLine(), exported()) }

// UnitFile does the same for a unit or a drop-in. A file with no section is an environment file that stands among the drop-ins.
func (r *Redactor) UnitFile(text string) string {
	if !section().MatchString(text) && !strings.Contains(text, "Environment=") && !strings.Contains(text, "ExecStart") {
		return r.EnvFile(text)
	}
	return r.variables(text, doubleQuoted(), singleQuoted(), bareVariable())
}

// variables hides whole values before it looks inside the rest, while their quotes still show where they end.
func (r *Redactor) variables(text string, patterns ...*regexp.Regexp) string {
	r.Settings(text) // this learns the secrets that a log may repeat
	for _, pattern := range patterns {
		text = hideVariables(pattern, text)
	}
	return r.Settings(text)
}

func hideVariables(pattern *regexp.Regexp, text string) string {
	return replaceLastGroup(pattern, text, func(groups []string, value string) string {
		plain := strings.Trim(value, `"'`)
		holdsFlags := kubeVariable().MatchString(groups[0]) && strings.HasPrefix(strings.TrimLeft(plain, " \\\n"), "--")
		if holdsFlags || harmlessVariable().MatchString(groups[0]) || plain == "" || reference().MatchString(plain) || path().MatchString(plain) {
			return value
		}
		return Mark
	})
}
