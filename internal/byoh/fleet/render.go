package fleet

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodegate/internal/check"
)

// Table lays hosts out in columns. It remembers their widths, so that the rows of a watch line up.
type Table struct {
	Wide   bool
	widths []int
}

// Rows begins with the header, the first time that it is called.
func (t *Table) Rows(hosts []Host) string {
	var rows [][]string
	if t.widths == nil {
		header := strings.Fields("NAMESPACE HOST PHASE REASON FOR MACHINE PROVIDERID")
		if t.Wide {
			header = append(header, "VERSION", "MODE", "CLUSTER", "ADDRESS")
		}
		rows, t.widths = append(rows, header), make([]int, len(header))
	}
	for _, h := range hosts {
		rows = append(rows, h.cells()[:len(t.widths)])
	}
	for _, row := range rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell)
		}
		text.WriteString(row[last] + "\n")
	}
	return text.String()
}

func (h Host) cells() []string {
	var age, address string
	if !h.Since.IsZero() {
		age = duration.HumanDuration(time.Duration(h.Seconds) * time.Second)
	}
	if h.Address.IsValid() {
		address = h.Address.String()
	}
	cells := []string{h.Namespace, h.Name, string(h.Phase), string(h.Reason), age, h.Machine, h.ProviderID, h.Version, h.Mode, h.Cluster, address}
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	return cells
}

// Text is the table, one host's message and remedy for each cause, and the totals.
func (f Fleet) Text(wide bool) string {
	if len(f.Hosts) == 0 {
		return "There are no ByoHosts.\n"
	}
	var examples []Host
	counts := map[check.Reason]int{}
	for _, h := range f.Hosts {
		if counts[h.Reason]++; counts[h.Reason] == 1 && h.group() != working && h.Message != "" {
			examples = append(examples, h)
		}
	}
	var text strings.Builder
	text.WriteString((&Table{Wide: wide}).Rows(f.Hosts))
	for _, h := range examples {
		where := h.Name
		if others := counts[h.Reason] - 1; others > 0 {
			where += fmt.Sprintf(" and %d more", others)
		}
		fmt.Fprintf(&text, "\n%s on %s: %s\n", printable(string(h.Reason)), where, printable(h.Message))
		if h.Remedy != "" {
			fmt.Fprintf(&text, "  remedy: %s\n", printable(h.Remedy))
		}
	}
	return text.String() + "\n" + f.totals() + "\n"
}

func (f Fleet) totals() string {
	var counts [len(groupNames)]int
	for _, h := range f.Hosts {
		counts[h.group()]++
	}
	var parts []string
	for g, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", groupNames[g]))
		}
	}
	return fmt.Sprintf("Total %d: %s.", len(f.Hosts), strings.Join(parts, ", "))
}

// printable keeps a host, which writes its own ByoHost, from controlling the operator's terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
