package redact

import (
	"strings"

	"nodegate/internal/lazy"
)

// maxQuote leaves room in a message for what is said around the quote.
const maxQuote = 420

var (
	colour   = lazy.Regexp(`\x1b\[[\d;]*m`)
	wrapping = lazy.Regexp(`rpc error: code = \w+ desc = |\\+`)
	// repeatedConfig is a CNI config in a plugin's error. Unlike the JSON of an error, it has a type.
	repeatedConfig = lazy.Regexp(`(?s)\{\s*("[^"]*"\s*:.*)?"type"\s*:.*\}`)
	containerID    = lazy.Regexp(`\b([0-9a-f]{12})[0-9a-f]{52}\b`)
)

// Quote is Text on one short line. A long error keeps both ends, because the cause usually comes last.
func (r *Redactor) Quote(text string) string {
	text = colour().ReplaceAllString(strings.ReplaceAll(text, `\/`, "/"), "") // either would hide a secret's shape
	text = containerID().ReplaceAllString(wrapping().ReplaceAllString(r.Text(text), ""), "$1")
	if strings.Contains(text, `"cniVersion"`) {
		text = repeatedConfig().ReplaceAllLiteralString(text, Mark)
	}
	if text = strings.Join(strings.Fields(text), " "); len(text) > maxQuote {
		return text[:maxQuote/2] + " ... " + text[len(text)-maxQuote/2:]
	}
	return text
}
