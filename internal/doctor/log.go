package doctor

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"nodegate/internal/doctor/redact"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

// log is oldest first.
type log []unit.Line

// parseLog leaves out the agent's own lines, but for an error, with which it may have failed kubelet's start.
func parseLog(entries []unit.Entry) (parsed log) {
	for _, entry := range entries {
		if !entry.FromAgent() || strings.HasPrefix(entry.Text, "ERROR ") {
			parsed = append(parsed, unit.ParseLine(entry))
		}
	}
	return parsed
}

func (g log) only(keep func(unit.Line) bool) log {
	return slices.DeleteFunc(slices.Clone(g), func(l unit.Line) bool { return !keep(l) })
}

// own leaves out what systemd has said about the service.
func (g log) own() log { return g.only(func(l unit.Line) bool { return l.Program != "systemd" }) }

func (g log) during(invocation string) log {
	return g.only(func(l unit.Line) bool { return l.Invocation == invocation })
}

// last is the zero line if there is none.
func (g log) last() unit.Line {
	if len(g) == 0 {
		return unit.Line{}
	}
	return g[len(g)-1]
}

// find returns the latest line that matches.
func (g log) find(wanted *regexp.Regexp) unit.Line {
	return g.only(func(l unit.Line) bool { return wanted.MatchString(l.Said()) }).last()
}

// tail is the end of a log file of that size, and empty if it cannot be read.
func (h Host) tail(name string, size int64) string {
	const most = 256 << 10
	file, err := os.OpenFile(h.Root.Path(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-most), most)) // what was read will do
	return string(content)
}

// document is JSON in Go's quotes, such as the patch that kubelet repeats ahead of the apiserver's answer.
var document = lazy.Regexp(`"\{(?:[^"\\]|\\.)*\}"`)

// OwnWords is for a line that no rule has chosen, which may repeat a pod's spec, a hook's output or a script's arguments.
func OwnWords(l unit.Line) string {
	l.Message, l.Err = redact.Prose(document().ReplaceAllString(l.Message, "...")), redact.Prose(document().ReplaceAllString(l.Err, "..."))
	return l.Said()
}

// quote makes another program's words safe to show.
func (e *Evidence) quote(text string) string {
	var secrets redact.Redactor
	secrets.Know(e.Cluster.Token, e.Cluster.BasicAuth, e.Discovery.Token)
	return secrets.Quote(text)
}
