package kubeadm

import (
	"strings"

	"nodegate/internal/lazy"
)

// This file reads and writes text by the rules of systemd.exec(5) and systemd.service(5).

// parseEnvFile reads an EnvironmentFile.
func parseEnvFile(content string) map[string]string {
	env := map[string]string{}
	for content != "" {
		content = strings.TrimLeft(content, " \t\r\n")
		line, rest, _ := strings.Cut(content, "\n")
		name, _, assigns := strings.Cut(line, "=")
		if !assigns || line[0] == '#' || line[0] == ';' {
			content = rest
			continue
		}
		env[strings.TrimSpace(name)], content = envValue(content[len(name)+1:])
	}
	return env
}

// envValue reads up to the end of a value. Quotes count only at its start, or after other quotes.
func envValue(text string) (value, rest string) {
	var out []byte
	var quote byte
	bare, kept := false, 0 // kept excludes trailing blanks
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch blank := c == ' ' || c == '\t'; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(text):
			i++
			if quote == '"' && !strings.ContainsRune("\"\\`$\n", rune(text[i])) {
				out = append(out, c)
			}
			if text[i] != '\n' {
				out = append(out, text[i])
			}
			bare = quote == 0
		case quote != 0:
			out = append(out, c)
		case c == '\n' || c == '\r':
			return string(out[:kept]), text[i+1:]
		case !bare && (c == '"' || c == '\''):
			quote = c
		case blank:
			if bare {
				out = append(out, c)
			}
			continue
		default:
			out, bare = append(out, c), true
		}
		kept = len(out)
	}
	return string(out[:kept]), ""
}

var envEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`)

// envLine is an assignment that systemd reads back as exactly that value.
func envLine(name, value string) string { return name + `="` + envEscaper.Replace(value) + "\"\n" }

func splitWords(text string) []string {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote == 0 && strings.ContainsRune(" \t\r\n", rune(c)):
			if inWord {
				words = append(words, string(word))
			}
			word, inWord = nil, false
		default:
			word, inWord = append(word, c), true
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}

var bracedVariable = lazy.Regexp(`\$\$|\$\{\w+\}`)

// expand gives the arguments that systemd makes of a command: $NAME is split into words, and ${NAME} is not.
func expand(words []string, env map[string]string) (args []string) {
	for _, word := range words {
		if name, whole := strings.CutPrefix(word, "$"); whole && !strings.ContainsAny(name, "{$") {
			args = append(args, splitWords(env[name])...)
			continue
		}
		args = append(args, bracedVariable().ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return env[strings.Trim(reference, "${}")]
		}))
	}
	return args
}
