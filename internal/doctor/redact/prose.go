package redact

import (
	"strings"

	"nodegate/internal/lazy"
)

// prose is a run of words, of single words in quotes, and of IPv6 addresses in their brackets.
var prose = lazy.Regexp("^(?:\\w'\\w|'[a-z-]+'|\\[[\\da-fA-F]*:[\\da-fA-F:.]*\\]|\\\\*\"[^\\s\"'`{\\[\\\\]*\\\\*\"|[^\"'`{\\[\\n])*")

// Prose keeps a message up to where it begins to repeat data: at a bracket, a brace, a second line, or a quotation of
// more than one word. Data has no end that could be trusted, so nothing after that stays.
func Prose(message string) string {
	if kept := prose().FindString(message); kept != message {
		return strings.TrimRight(kept, `\`) + Mark
	}
	return message
}
