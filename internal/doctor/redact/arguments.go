package redact

import (
	"fmt"
	"net/url"
	"strings"

	"nodegate/internal/lazy"
)

// A command may repeat any part of its arguments, in any spelling. So its output is compared with them piece by piece.

var (
	piece = lazy.Regexp(`[a-zA-Z\d]{4,}`)
	// plainPiece is a word, a name such as mlx5, or a small number.
	plainPiece = lazy.Regexp(`^([A-Z]?[a-z]+\d{0,2}|[A-Z]+|\d{1,5})$`)
	scriptWord = lazy.Regexp(`[^\s"';|()]+`)
)

// KnowArguments takes a command's arguments for secrets, whatever they are named, unless they are known to be harmless.
// A plain word is a secret only after a secret's name, or in a URL's path.
func (r *Redactor) KnowArguments(args []string) {
	line := strings.Join(args, " ")
	r.Settings(fmt.Sprintf("%q\n%s", args, line))
	for _, word := range scriptWord().FindAllString(line, -1) {
		if address, err := url.Parse(word); err == nil && address.Host != "" {
			r.add(address.EscapedPath())
		}
		if hideWord(word) != word {
			r.arguments += word + " "
		}
	}
	for _, arg := range args {
		if !strings.Contains(arg, " ") && r.withoutArguments(arg) != arg {
			r.add(arg) // or its short pieces would stay
		}
	}
}

func (r *Redactor) withoutArguments(text string) string {
	if r.arguments == "" {
		return text
	}
	return piece().ReplaceAllStringFunc(text, func(found string) string {
		if strings.Contains(r.arguments, found) && !plainPiece().MatchString(found) {
			return Mark
		}
		return found
	})
}
