// Package redact takes tokens, passwords and keys out of text that other programs and people have written.
package redact

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"nodegate/internal/lazy"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

const (
	// secretName matches a name by its end, so that --tls-private-key-file keeps its path.
	secretName = `(?i:[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|pwd|[_.-]pass|\bpass|key|credential|cred|auth|authorization|cookie|psk|signature|(?:\b|u0026)sig)s?(?:[_-]?(?:data|id|b64|base64|in|\d))?)`
	// A log line may have quoted its quotes, any number of times. A quote that is never closed lasts to the end of the line.
	secretValue = `(\\+"(?:[^\\\n]|\\+[^"\\\n])*|"(?:[^"\\\n]|\\.)*|'[^'\n]*|\[[^\]\n]*\]|(?:(?i:bearer|basic|token|apikey|negotiate) +)?(?:[^\s"'\\{]|\{[^\s"\\])(?:[^\s"'\\]|["']+\w)*)`
	// flagAndValue has no equals sign, so it also matches a switch and the flag after it.
	flagAndValue = `(?:^|[\s"'\[])--?` + secretName + `(?:\\*["'])?(?:[ \t]+|,[ \t]*|[ \t]*\\\n\s*)` + secretValue
)

// In each pattern, the last group is the secret. They are compiled at their first use.
var patterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, pattern := range []string{
		`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z))`,

		// kubelet logs a container's whole spec, and doctor quotes a line beyond where Prose would cut it.
		// These come early, since another pattern may take the words that they go by.
		`EnvVar\{Name:[^,\n]*,Value:((?s:.*?)),ValueFrom:`,
		`(?m)EnvVar\{Name:[^,\n]*,Value:(.*?)(?:,ValueFrom:|$)`,
		`(?s)\bArgs:(\[[^\]].*?\]),WorkingDir:`,
		`(?s)\bImage:[^,]*,Command:(\[[^\]].*?\]),Args:`,
		`(?s)\bExecAction\{Command:(\[.*?\]),\}`,
		`(?s)\bcommand ('.*?') (?:exited with|timed out)`,
		`(?s)\blifecycle hook \((.*?)\) for Container`,
		// A pod's command can hold anything, so the rest of its first line goes too.
		`(?:\b(?:Args:|Command:)|\b(?:execCommand|cmd)"?[=:]|with command )(\[[^\]\n].*)`,
		`\bcommand (?:timed out: )?(\\*".*)`,
		`(?m)\b(?:exec: \\*"|executable file \x60)[^\s"\x60=]*[\s=](.*?)(?:(?:: executable file|\x60) not found|: no such file|$)`, // runc and crun, of a command that was written as one word
		`(?:invalid pod: &\w+\.\w+|uint8)(\{.*)`,                                                                                   // kubelet prints any object that it finds among its static pods
		`' is missing in '(.*(?:\n\t.*)*)`,                                                                                         // and any file whose kind or apiVersion it does not find
		`"name\\*": ?\\*"[^"]*", ?\\*"value\\*": ?` + secretValue,
		`HTTPHeader\{Name:[^,\n]*,Value:(.*?),\}`,
		`(?:duplicate name \S+ in list:|invalid 'proxy-url') (.*)`, // client-go repeats those parts of a kubeconfig
		`\[((?:\d{1,3} ){16}[\d ]*)`,                               // Go prints bytes as numbers
		`\bPassword:(.*?) Auth:`,                                   // containerd logs its config

		`(?i)(?:_proxy[ \t]*=[ \t]*"|"\w*_proxy=|\bproxy \\*")(?:\w+://)?([^"\n]*)@`,
		`(?im)_proxy[ \t]*=[ \t]*["']?(?:\w+://)?(.*?)@[\w.:\[\]-]+/?(?:["'\s]|$)`, // all that stands ahead of the proxy's address
		// Go's parser repeats a URL that it turns down, and takes the start of a password for a port.
		`\bparse (\\*".*?"): (?:invalid|first path|net/url)`,
		`\binvalid (?:port|URL escape) (\\*"[^"]*")`,
		`\bproxyconnect tcp: dial tcp: lookup ([^\s:]+)`, // or its middle for a host
		`://[^/\s:"]*:((?:/|\d*[^\d/\s"])[^\s"]*)@`,
		`://([^/\s]*)@`,
		`://[^\s"?]*\?([^\s"'\\]+)`, // a signed link may call its signature anything
		`(?i)invalid environment (?:variable|assignment)[^=\n]*=(.*)`,
		`\.(?:conf|service):\d+: (?:[A-Za-z]+,? ){0,4}(.*)`,         // systemd repeats a line of a unit that it turns down
		`\bcould not parse (\\*".*?") as a base64`,                  // kube-router repeats a BGP password
		`\bFLAG: --[\w-]*(?:url|header)[\w-]*=(.*)`,                 // kubelet lists its flags
		`\bunknown anchor '(.*?)' referenced`,                       // YAML takes a value that begins with * for a reference
		`\bCommand '\['[^']*', (.*)\]' (?:returned|timed out|died)`, // Python repeats the arguments of a command that fails
		`bootstrap token (\\*".*?") was not of the form`,
		`\b` + secretName + `: Invalid value: (.*)`,
		`\b(?:login|sshpass)\b.* -p +(\S+)`,
		`"` + secretName + `=([^"\n]*)"`,
		`(?i)\b(?:bearer|basic) +([\w.~+/=-]{8,})`,
		`(?:\b|\\n)[a-z0-9]{6}\.([a-z0-9]{16})\b`, // a bootstrap token, whose first part is public
		`(?:\b|\\n)(eyJ[\w-]+\.[\w-]+\.[\w-]*)`,
		`\b[A-Z_]*(?:PASS|SECRET)[A-Z_\d]*=('[^'\n]*|[^\s"'/\\][^\s"']*)`,
		`(?i)--[\w-]*(?:pass|pw|token-value|bearer)=` + secretValue,
		`\b(?:` + secretName + `: +)+` + secretName + `[:=] *` + secretValue, // the next would take the second name for the value
		`\b` + secretName + `\\*["']?[ \t]*[:=][ \t]*` + secretValue,
		flagAndValue,
		`(?:://|^|[\s="'])[\w.%-]+:([^\s@"'/][^\s@"']*)@[\w\[]`, // a proxy needs no scheme, and a password may have a slash
		`\s(?:-[a-zA-Z]*[uU]|--user|--proxy-user)[ =]["']?[^\s:"']+:([^\s"']+)`,
	} {
		compiled = append(compiled, regexp.MustCompile(pattern))
	}
	return compiled
})

// encoded finds a key that has no name beside it, such as a line of PEM in a log.
var encoded = lazy.Regexp(`[A-Za-z0-9+/]{40,}=*`)

// minKnown keeps a word such as "true" or "none" from being removed everywhere, because it was once the value of a key.
const minKnown = 8

// Redactor remembers the secrets that it has been told of or has removed, and removes them wherever they show up again.
// The zero value is ready, and it is not for concurrent use.
type Redactor struct {
	known map[string]bool
	// ofCommand says that the text is the output of a command, and arguments has those of its words that may be secret.
	ofCommand bool
	arguments string
}

// Know adds secrets.
func (r *Redactor) Know(secrets ...string) {
	for _, secret := range secrets {
		if !path().MatchString(secret) { // a file's name, as after --token-file, is no secret
			r.add(secret)
		}
	}
}

func (r *Redactor) add(secret string) {
	if r.known == nil {
		r.known = map[string]bool{}
	}
	if len(secret) >= minKnown && !strings.Contains(secret, Mark) {
		inJSON, _ := json.Marshal(secret) // text always encodes
		r.known[secret], r.known[strings.Trim(string(inJSON), `"`)] = true, true
	}
}

// Known removes only the secrets that are known.
func (r *Redactor) Known(text string) string {
	// One secret may be a part of another.
	for _, secret := range slices.SortedFunc(maps.Keys(r.known), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(text, secret, Mark)
	}
	return r.cleanOutput(text)
}

// Settings is Text for a file of settings or a command line, whose secrets a log may repeat without their names.
func (r *Redactor) Settings(text string) string { return r.Known(remove(text, r.Know)) }

// Text removes whatever is known, is named like a secret, or has the shape of one.
func (r *Redactor) Text(text string) string { return r.Known(remove(text, func(...string) {})) }

func remove(text string, removed func(...string)) string {
	for _, pattern := range patterns() {
		text = replaceLastGroup(pattern, text, func(value string) string {
			secret := strings.TrimLeft(value, `\"'`)
			if slices.Contains([]string{"", "true", "false", "secret", "secrets"}, secret) || (pattern.String() == flagAndValue && strings.HasPrefix(secret, "--")) {
				return value // it is a switch, a word of a sentence, or the next flag
			}
			removed(spellings(secret)...)
			return value[:len(value)-len(secret)] + Mark
		})
	}
	return encoded().ReplaceAllStringFunc(text, func(run string) string {
		// A container's ID has no capitals, and a path seldom has both capitals and digits.
		if run == strings.ToLower(run) || !strings.ContainsAny(run, "0123456789") {
			return run
		}
		return Mark
	})
}

// spellings are the forms in which a log may repeat a secret of a setting: as systemd or a shell has read it, without its
// user, or cut where a URL's parser cuts it.
func spellings(secret string) []string {
	asHost := secret[strings.LastIndexByte(secret, '@')+1:]
	return []string{
		secret, strings.TrimRight(secret, ";&|),"), strings.NewReplacer("%%", "%", `\\`, `\`).Replace(secret),
		secret[strings.LastIndexAny(secret, ": ")+1:], asHost[:strings.IndexAny(asHost+"/", "#?/")],
	}
}

func replaceLastGroup(pattern *regexp.Regexp, text string, replace func(group string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		from, to := at[len(at)-2], at[len(at)-1]
		out.WriteString(text[done:from] + replace(text[from:to]))
		done = to
	}
	return out.String() + text[done:]
}
