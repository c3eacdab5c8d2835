package check

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Advice is the text of a remedy. Its commands stand in backticks, and are safe to paste into a shell.
type Advice string

// Advicef is Sprintf, but quotes each argument that stands inside backticks. Only a number or an Advice is taken as it is.
func Advicef(format string, args ...any) Advice {
	render := func(text func(string) string) []string {
		safe := make([]any, len(args))
		for i, arg := range args {
			switch arg.(type) {
			case Advice, int, int64, uint64, float64, bool:
				safe[i] = arg
			default:
				safe[i] = text(fmt.Sprint(arg))
			}
		}
		return strings.Split(fmt.Sprintf(format, safe...), "`")
	}
	prose, commands := render(func(text string) string { return strings.ReplaceAll(text, "`", "'") }), render(Quote)
	for i := 1; i < len(prose); i += 2 {
		prose[i] = commands[i]
	}
	return Advice(strings.Join(prose, "`"))
}

// Advise replaces the reason's remedy with one for the situation at hand, unless that is too long to be shown whole.
func (c Check) Advise(format string, args ...any) Check {
	if advice := string(Advicef(format, args...)); len(advice) <= maxRemedy {
		c.Remedy = tidy(advice, maxRemedy)
	}
	return c
}

var plainWord = regexp.MustCompile(`^[\w./:@+,=-]+$`)

// Quote makes text one word of a POSIX shell. The word has no backtick, control character or run of spaces,
// so it also survives a journal, a terminal and a condition's message.
func Quote(text string) string {
	fragile := func(r rune) bool { return r == '`' || r == utf8.RuneError || !unicode.IsPrint(r) }
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, fragile) && !strings.Contains(text, "  "):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for i := range len(text) {
		if char := text[i : i+1]; plainWord.MatchString(char) && (i > 0 || char != "-") {
			escaped.WriteString(char)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, text[i])
		}
	}
	return `"$(printf '` + escaped.String() + `')"`
}
