package redact

import (
	"strings"

	"nodegate/internal/lazy"
)

// Anyone can invent a variable, and a file that goes into a bug report may well have its quotes wrong. So quotes count
// for nothing here. Each word between spaces stays only if it is known to be harmless by itself, and comments go.

var (
	comment    = lazy.Regexp(`(?m)^[ \t]*[#;].*\n?`)
	word       = lazy.Regexp(`\S+`)
	spacedName = lazy.Regexp(`(?m)^([ \t]*\w+)[ \t]*=[ \t]*`)
	assignment = lazy.Regexp(`^((?:Environment=)?["']?([A-Za-z_]\w*)=)(.*)`)
	// harmlessWord is a flag, a reference to a variable, or a word of the shell's.
	harmlessWord     = lazy.Regexp(`^(--[a-z][\w-]*(=.*)?|-[a-z]|\$+\{?[A-Z_?]\w*\}?;?|export|declare)$`)
	harmlessVariable = lazy.Regexp(`(?i)^(nodegate_\w*|\w*_proxy|path|home|godebug|gomaxprocs|gogc|gomemlimit|gotraceback|extend_timeout_usec)$`)

	// unitLine is a line with its continuations. systemd's own keys have a small letter and no underscore.
	unitLine   = lazy.Regexp(`(?:.*\\\n)*.+`)
	ownSetting = lazy.Regexp(`^\s*(\[\w+\]\s*$|[A-Z]+[a-z][A-Za-z]*\s*=)`)
	// inCommand is a variable that a command of a unit sets, with the rest of its word.
	inCommand = lazy.Regexp(`[\s"']([A-Za-z_]\w*)=((?:"[^"\n]*"|'[^'\n]*'|\S)*)`)
)

// EnvFile keeps the names of variables, flags, paths, addresses, and the variables that the runtimes are known to read.
func (r *Redactor) EnvFile(text string) string { return hideWords(r.withoutComments(text)) }

// UnitFile does the same for a unit or a drop-in, and keeps systemd's other settings.
func (r *Redactor) UnitFile(text string) string {
	return unitLine().ReplaceAllStringFunc(r.withoutComments(text), func(line string) string {
		if !ownSetting().MatchString(line) || strings.HasPrefix(strings.TrimSpace(spacedName().ReplaceAllString(line, "$1=")), "Environment=") {
			return hideWords(line)
		}
		return replaceLastGroup(inCommand(), line, func(groups []string, value string) string { return hideValue(groups[0], value) })
	})
}

func (r *Redactor) withoutComments(text string) string {
	return comment().ReplaceAllString(r.Settings(text), "")
}

func hideWords(text string) string {
	return word().ReplaceAllStringFunc(spacedName().ReplaceAllString(text, "$1="), func(word string) string {
		if parts := assignment().FindStringSubmatch(word); parts != nil {
			return parts[1] + hideValue(parts[2], parts[3])
		}
		return hideValue("", word)
	})
}

func hideValue(variable, value string) string {
	plain := strings.Trim(value, `"'\`)
	if harmlessVariable().MatchString(variable) || harmlessWord().MatchString(plain) || path().MatchString(plain) || harmlessValue().MatchString(plain) {
		return value
	}
	return Mark + value[len(strings.TrimRight(value, `"'`)):]
}
