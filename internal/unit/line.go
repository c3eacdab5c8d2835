package unit

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"nodegate/internal/lazy"
)

// Line is an entry of a log, taken apart as far as its format allows.
type Line struct {
	Entry
	// Structured says that the line is in one of the formats that ParseLine knows.
	Structured, Severe bool
	// Message is the whole text if the line has no fields. Pod is a namespace and a name.
	Message, Err, Pod, PodUID string
}

var (
	// The agent's lines begin with a time unless it writes to the journal itself.
	agentHeader = lazy.Regexp(`^(\d\S+ )?(INFO|WARN|ERROR) nodegate `)
	klogHeader  = lazy.Regexp(`^([IWEF])\d{4} [\d:.]+ +\d+ \S+\] `)
	field       = lazy.Regexp(`(?s)(?:^| )(\w+)=("(?:[^"\\]|\\.)*"|<\n.*?\n >|\[(?:"(?:[^"\\]|\\.)*",?)*\]|\S*)`)
)

// ParseLine knows klog's two formats, and containerd's.
func ParseLine(entry Entry) Line {
	l := Line{Entry: entry, Structured: true, Message: entry.Text}
	var structured struct {
		Msg, Err, PodUID, Level, Caller string
		// V is on each of kubelet's lines but its errors.
		V   *int
		Pod struct{ Namespace, Name string }
	}
	switch header := klogHeader().FindStringSubmatch(entry.Text); {
	case header != nil:
		l.Severe, l.Message = header[1] == "E" || header[1] == "F", entry.Text[len(header[0]):]
		if quoted, err := strconv.QuotedPrefix(l.Message); err == nil {
			fields := fieldsOf(l.Message[len(quoted):])
			l.Message, l.Err, l.Pod, l.PodUID = unquote(quoted), fields["err"], fields["pod"], fields["podUID"]
		}
	case strings.HasPrefix(entry.Text, "time=") || strings.HasPrefix(entry.Text, "level="):
		fields := fieldsOf(entry.Text)
		l.Severe, l.Message, l.Err = fields["level"] == "error" || fields["level"] == "fatal", fields["msg"], fields["error"]
	case json.Unmarshal([]byte(entry.Text), &structured) == nil && structured.Msg != "":
		l.Severe = structured.V == nil && (structured.Err != "" || (structured.Caller != "" && structured.Level == ""))
		l.Message, l.Err = structured.Msg, structured.Err
		l.Pod, l.PodUID = structured.Pod.Namespace+"/"+structured.Pod.Name, structured.PodUID
	default:
		l.Structured = false
	}
	return l
}

// FromSystemd is also true of the name in parentheses under which systemd prepares to run a program.
func (e Entry) FromSystemd() bool { return e.Program == "systemd" || strings.HasPrefix(e.Program, "(") }

// FromAgent reports whether it is a line of the agent's log, which shares kubelet's journal.
func (e Entry) FromAgent() bool { return agentHeader().MatchString(e.Text) }

// Field is the value of one of the line's other fields.
func (l Line) Field(name string) string { return fieldsOf(l.Text)[name] }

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

// Said is the line without its other fields.
func (l Line) Said() string {
	if l.Err == "" || l.Message == "command failed" {
		return cmp.Or(l.Err, l.Message)
	}
	return l.Message + ": " + l.Err
}
