package doctor

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"nodegate/internal/doctor/redact"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

// line is an entry of a log, taken apart as far as its format allows.
type line struct {
	unit.Entry
	severe bool
	// message is the whole text if the line has no fields. pod is a namespace and a name.
	message, err, pod, podUID string
}

// log is oldest first.
type log []line

// parseLog leaves out the agent's own lines, which share kubelet's journal.
func parseLog(entries []unit.Entry) (parsed log) {
	for _, entry := range entries {
		if !agentsLine().MatchString(entry.Text) {
			parsed = append(parsed, parseLine(entry))
		}
	}
	return parsed
}

var (
	agentsLine = lazy.Regexp(`^(INFO|WARN|ERROR) nodegate `)
	klogHeader = lazy.Regexp(`^([IWEF])\d{4} [\d:.]+ +\d+ \S+\] `)
	field      = lazy.Regexp(`(?s)(?:^| )(\w+)=("(?:[^"\\]|\\.)*"|<\n.*?\n >|\S*)`)
)

// parseLine knows klog's two formats, and containerd's.
func parseLine(entry unit.Entry) line {
	l := line{Entry: entry, message: entry.Text}
	var structured struct {
		Msg, Err, PodUID string
		Pod              struct{ Namespace, Name string }
	}
	switch header := klogHeader().FindStringSubmatch(entry.Text); {
	case header != nil:
		l.severe, l.message = header[1] == "E" || header[1] == "F", entry.Text[len(header[0]):]
		if quoted, err := strconv.QuotedPrefix(l.message); err == nil {
			fields := fieldsOf(l.message[len(quoted):])
			l.message, l.err, l.pod, l.podUID = unquote(quoted), fields["err"], fields["pod"], fields["podUID"]
		}
	case strings.HasPrefix(entry.Text, `time="`):
		fields := fieldsOf(entry.Text)
		l.severe, l.message, l.err = fields["level"] == "error" || fields["level"] == "fatal", fields["msg"], fields["error"]
	case json.Unmarshal([]byte(entry.Text), &structured) == nil && structured.Msg != "":
		l.severe, l.message, l.err = structured.Err != "", structured.Msg, structured.Err
		l.pod, l.podUID = structured.Pod.Namespace+"/"+structured.Pod.Name, structured.PodUID
	}
	return l
}

func fieldsOf(text string) map[string]string {
	fields := map[string]string{}
	for _, match := range field().FindAllStringSubmatch(text, -1) {
		fields[match[1]] = unquote(match[2])
	}
	return fields
}

func unquote(value string) string {
	if text, err := strconv.Unquote(value); err == nil {
		return text
	}
	return strings.TrimSuffix(strings.TrimPrefix(value, "<\n"), "\n >")
}

// said is the line without its other fields.
func (l line) said() string {
	if l.err == "" || l.message == "command failed" {
		return cmp.Or(l.err, l.message)
	}
	return l.message + ": " + l.err
}

func (g log) only(keep func(line) bool) log {
	return slices.DeleteFunc(slices.Clone(g), func(l line) bool { return !keep(l) })
}

// own leaves out what systemd has said about the service.
func (g log) own() log { return g.only(func(l line) bool { return l.Program != "systemd" }) }

func (g log) during(invocation string) log {
	return g.only(func(l line) bool { return l.Invocation == invocation })
}

// last is the zero line if there is none.
func (g log) last() line {
	if len(g) == 0 {
		return line{}
	}
	return g[len(g)-1]
}

// find returns the latest line that matches.
func (g log) find(wanted *regexp.Regexp) line {
	return g.only(func(l line) bool { return wanted.MatchString(l.said()) }).last()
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

// maxQuote leaves room in a message for what is said around the quote.
const maxQuote = 420

var (
	wrapping    = lazy.Regexp(`rpc error: code = \w+ desc = |\\+`)
	containerID = lazy.Regexp(`\b([0-9a-f]{12})[0-9a-f]{52}\b`)
)

// quote makes another program's words safe to show. A long error keeps both ends, because the cause usually comes last.
func (e *Evidence) quote(text string) string {
	var secrets redact.Redactor
	secrets.Know(e.Cluster.Token, e.Cluster.BasicAuth, e.Discovery.Token)
	text = containerID().ReplaceAllString(wrapping().ReplaceAllString(secrets.Text(text), ""), "$1")
	if text = strings.Join(strings.Fields(text), " "); len(text) > maxQuote {
		return text[:maxQuote/2] + " ... " + text[len(text)-maxQuote/2:]
	}
	return text
}
