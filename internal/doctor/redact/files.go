package redact

import (
	"encoding/json"
	"strings"

	"nodegate/internal/lazy"
)

// Anyone can invent a CNI setting, and name it as they like. So a value stays only if it is known to be harmless.

var (
	// jsonString also finds the strings of a file that does not parse. A string that is followed by a colon is a key.
	jsonString    = lazy.Regexp(`"((?:[^"\\\n]|\\.)*)(?:"(\s*:)?)?`)
	harmlessKey   = lazy.Regexp(`(?i)^(cniVersions?|name|type|bridge|master|device|mode|backend|log_?level|datastore_type|nodename|clusterNetwork|vethPrefix)$`)
	harmlessValue = lazy.Regexp(`^(|true|false|\d{1,5}|\d+(\.\d+)+(/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*(/\d+)?|\w+://[\w.:\[\]-]*/?)$`)
	path          = lazy.Regexp(`^(/[a-z0-9][\w.@-]*)+/?$`)
	secretNumber  = lazy.Regexp(`("` + secretName + `"\s*:\s*)-?\d[\d.eE+-]*`)
	namesSecret   = lazy.Regexp(`^` + secretName + `$`)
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
