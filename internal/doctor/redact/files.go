package redact

import (
	"encoding/json"

	"nodegate/internal/lazy"
)

// Anyone can invent a CNI setting, and name it as they like. So a value stays only if it is known to be harmless.

var (
	// A string that is followed by a colon is a key.
	jsonString    = lazy.Regexp(`"((?:[^"\\]|\\.)*)"(\s*:)?`)
	jsonWord      = lazy.Regexp(`[^\s{}\[\]:,"']+`)
	harmlessKey   = lazy.Regexp(`(?i)^(cniVersions?|name|type|bridge|master|device|mode|backend|log_?level|datastore_type|nodename|clusterNetwork|vethPrefix)$`)
	harmlessValue = lazy.Regexp(`^(|true|false|\d{1,5}|\d+(\.\d+)+(/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*(/\d+)?|\w+://([\w.-]*|\[[\da-fA-F:]+\])(:\d{1,5})?/?)$`)
	path          = lazy.Regexp(`^(/[a-z0-9][\w.@-]*)+/?$`)
	secretNumber  = lazy.Regexp(`("` + secretName + `"\s*:\s*)-?\d[\d.eE+-]*`)
	namesSecret   = lazy.Regexp(`^` + secretName + `$`)
)

// CNIConfig keeps the keys, numbers, addresses and paths, and the few values that say which network it is.
func (r *Redactor) CNIConfig(text string) string {
	if !json.Valid([]byte(text)) {
		return r.punctuation(text)
	}
	var key string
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
			key = "" // the next string may be of an outer list
			return `"` + r.Settings(value) + `"`
		}
		return literal
	})
	return secretNumber().ReplaceAllString(text, `$1"`+Mark+`"`)
}

// punctuation is for a config that does not parse. One stray quote makes its values look like keys, so little but its shape stays.
func (r *Redactor) punctuation(text string) string {
	remove(text, r.Know)
	return jsonWord().ReplaceAllStringFunc(text, func(word string) string {
		if harmlessKey().MatchString(word) {
			return word
		}
		return Mark
	})
}

// furtherLine is a line of the journal that goes on with a value of several lines, unless it follows the start of that value.
// klog indents it with a tab, which journalctl prints as spaces.
var furtherLine = lazy.Regexp(`(?m)(=<\n.*\n)|^\S+ \S+: (?:\t| {8}).*\n`)

// KubeletLog keeps only the first line of a value of several lines. The others are a pod's script, a probe's output or a
// whole file, and where the log has been cut, nothing shows which.
func (r *Redactor) KubeletLog(text string) string {
	return furtherLine().ReplaceAllString(r.Text(text), "$1")
}
