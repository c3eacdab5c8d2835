package redact

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"nodegate/internal/lazy"
)

// A command may repeat any part of its arguments, in any spelling. So its output is compared with them both word by word
// and piece by piece.

// minGenerated is the length from which letters with digits are taken for a token, which the command may have read from a file.
const minGenerated = 12

var (
	piece = lazy.Regexp(`[a-zA-Z\d]{4,}`)
	// plainPiece is a word, a name such as mlx5, or a small number.
	plainPiece = lazy.Regexp(`^([A-Z]?[a-z]+\d{0,2}|[A-Z]+|\d{1,5})$`)
	// plainWord is a word or a name, such as mlx5_core, HEALTH_OK or nfs01.example.com, with a sentence's punctuation.
	plainWord = lazy.Regexp(`^([a-zA-Z][a-z.]{0,14}|[A-Z]?([a-z]+\d{0,2}[_-])+[a-z]+\d{0,2}|[A-Z]+(_[A-Z]+)+|([a-z\d-]+\.)+[a-z]+)[,:!?;"']*$`)
	urlPath   = lazy.Regexp(`(\w://[^\s/"']+/|/[\w./-]*\?)[^\s"']+`)
	// flagsPhrase is a flag's value in a script, in quotes and with a space.
	flagsPhrase = lazy.Regexp(`\s--?[\w-]+[ =](?:'([^']* [^']*)'|"([^"]* [^"]*)")`)
	shortFlag   = lazy.Regexp(`^-\w`)
	scriptWord  = lazy.Regexp(`[^\s"';|()]+`)
)

// KnowArguments takes a command's arguments for secrets, whatever they are named, unless they are known to be harmless.
// A plain word is a secret only after a secret's name, or in a URL's path.
func (r *Redactor) KnowArguments(args []string) {
	line := strings.Join(args, " ")
	r.ofCommand = true
	r.Settings(fmt.Sprintf("%q\n%s", args, line))
	for _, match := range flagsPhrase().FindAllStringSubmatch(line, -1) {
		r.Know(match[1], match[2])
	}
	for i := 1; i < len(args); i++ {
		if strings.Contains(args[i], " ") && strings.HasPrefix(args[i-1], "-") {
			r.Know(args[i]) // a passphrase, or a script, which is seldom repeated whole
		}
	}
	for _, word := range slices.Concat(args, strings.Fields(line), scriptWord().FindAllString(line, -1)) {
		if address, err := url.Parse(word); err == nil && address.Host != "" {
			r.add(address.EscapedPath())
		}
		word = strings.Trim(word, `"'`)
		if strings.Contains(word, " ") || hideWord(word) == word {
			continue
		}
		r.arguments += word + " "
		_, value, _ := strings.Cut(word, "=")
		for _, spelling := range append(spellings(word), value, shortFlag().ReplaceAllString(word, "")) {
			if !plainWord().MatchString(spelling) {
				r.Know(spelling)
			}
		}
	}
}

// cleanOutput does nothing unless KnowArguments has been called.
func (r *Redactor) cleanOutput(text string) string {
	if !r.ofCommand {
		return text
	}
	text = urlPath().ReplaceAllString(text, "${1}"+Mark) // the command may have put that URL together itself
	return piece().ReplaceAllStringFunc(text, func(found string) string {
		looksGenerated := len(found) >= minGenerated && strings.ContainsAny(found, "0123456789") && strings.Trim(found, "0123456789") != ""
		if looksGenerated || (strings.Contains(r.arguments, found) && !plainPiece().MatchString(found)) {
			return Mark
		}
		return found
	})
}
