package redact

import (
	"strconv"
	"strings"

	"nodegate/internal/lazy"
)

// oneWord has no space, quote or opening bracket. \x60 is a backquote.
const oneWord = `[^\s"'\x60{\[\\]*`

var (
	// prose is a run of words, of single words in quotes, and of IPv6 addresses in their brackets.
	prose = lazy.Regexp(`^(?:\w'\w|'` + oneWord + `'|\x60` + oneWord + `\x60|\\*"` + oneWord + `\\*"|\[[\da-fA-F]*:[\da-fA-F:.]*\]|[^"'\x60{\[\n])*`)
	// output is what comes ahead of another process's output, or of the arguments in a shell's trace.
	output = lazy.Regexp(`^\++\S* [\w./-]*|\s\++ [\w./-]*|\bexit(?:ed with| status| code) -?\d+: |(?i:\b(?:output|stdout|stderr)): `)
	// wrapper is how Kubernetes begins a list of errors, or introduces the quoted error of a container.
	wrapper = lazy.Regexp(`(^|\berror: )\[$|\bwith [A-Z]\w+: "$`)
)

// Prose keeps a message up to where it begins to repeat data: at a bracket, a brace, a second line, a quotation of
// more than one word, another process's output, or the arguments in a shell's trace.
// Data has no end that could be trusted, so nothing after that stays.
func Prose(message string) string {
	kept := prose().FindString(message)
	rest := message[len(kept):]
	switch at := output().FindStringIndex(kept); {
	case at != nil && at[1] < len(message):
		return kept[:at[1]] + Mark
	case rest == "":
		return message
	case rest[0] == '\n':
		return kept + Mark
	case !wrapper().MatchString(kept + rest[:1]):
		return kept[:strings.LastIndexByte(kept, ' ')+1] + Mark // half a password would not be recognised
	}
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		inner, _ := strconv.Unquote(quoted) // it has just been parsed
		return kept + Prose(inner)
	}
	return kept + rest[:1] + Prose(rest[1:])
}
