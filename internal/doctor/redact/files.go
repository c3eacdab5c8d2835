package redact

import (
	"encoding/json"

	"nodegate/internal/lazy"
)

// Anyone can invent a CNI setting, and name it as they like. So a value stays only if it is known to be harmless.

var (
	// jsonToken is a string, a number or a bracket. A string that is followed by a colon is a key.
	jsonToken     = lazy.Regexp(`"((?:[^"\\]|\\.)*)"(\s*:)?|-?\d[\d.eE+-]*|[{}\[\]]`)
	jsonWord      = lazy.Regexp(`[^\s{}\[\]:,"']+`)
	harmlessKey   = lazy.Regexp(`(?i)^(cniVersions?|name|type|bridge|master|device|mode|backend|log_?level|datastore_type|nodename|clusterNetwork|vethPrefix)$`)
	harmlessValue = lazy.Regexp(`^(|true|false|-?\d{1,5}|\d+(\.\d+)+(/\d+|:\d{1,5})?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*(/\d+)?|\w+://([\w.-]*|\[[\da-fA-F:]+\])(:\d{1,5})?/?)$`)
	path          = lazy.Regexp(`^(/[a-z0-9][\w.@-]*)+/?$`)
	namesSecret   = lazy.Regexp(`^` + secretName + `$`)
)

// CNIConfig keeps the keys, small numbers, addresses and paths, and the few values that say which network it is.
// Of all that stands under a secret's name, at any depth, it keeps only the brackets.
func (r *Redactor) CNIConfig(text string) string {
	if !json.Valid([]byte(text)) {
		return r.punctuation(text)
	}
	const hidden = `"` + Mark + `"`
	var key string
	var depthInSecret int
	return jsonToken().ReplaceAllStringFunc(text, func(token string) string {
		parts := jsonToken().FindStringSubmatch(token)
		value, colon, isString := parts[1], parts[2], token[0] == '"'
		isSecret := depthInSecret > 0 || (colon == "" && namesSecret().MatchString(key))
		switch {
		case token == "{" || token == "[":
			if isSecret {
				depthInSecret++
			}
		case token == "}" || token == "]":
			key, depthInSecret = "", max(0, depthInSecret-1)
		case isSecret && colon != "":
			return hidden + colon
		case isSecret:
			r.Know(value)
			return hidden
		case colon != "":
			key = value
		case !isString && !harmlessValue().MatchString(token):
			return hidden
		case !isString:
			return token
		case !harmlessKey().MatchString(key) && !path().MatchString(value) && !harmlessValue().MatchString(value):
			return hidden
		default:
			key = "" // the next string may be of an outer list
			return `"` + r.Settings(value) + `"`
		}
		return token
	})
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
