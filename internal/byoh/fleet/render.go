package fleet

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodegate/internal/check"
)

// Print writes a table, and under it one host's message and remedy for each cause.
func (f Fleet) Print(out io.Writer) error {
	if len(f.Hosts) == 0 {
		_, err := fmt.Fprintln(out, "There are no ByoHosts.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tHOST\tPHASE\tREASON\tFOR\tMACHINE\tPROVIDERID")
	var examples []Host
	counts := map[check.Reason]int{}
	for _, h := range f.Hosts {
		age := "-"
		if !h.Since.IsZero() {
			age = duration.HumanDuration(time.Duration(h.Seconds) * time.Second)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", h.Namespace, h.Name, h.Phase, printable(string(h.Reason)), age,
			cmp.Or(printable(h.Machine), "-"), cmp.Or(printable(h.ProviderID), "-"))
		if counts[h.Reason]++; counts[h.Reason] == 1 && !h.Ready && h.Message != "" {
			examples = append(examples, h)
		}
	}
	for _, h := range examples {
		where := h.Name
		if others := counts[h.Reason] - 1; others > 0 {
			where += fmt.Sprintf(" and %d more", others)
		}
		fmt.Fprintf(table, "\n%s on %s: %s\n", printable(string(h.Reason)), where, printable(h.Message))
		if h.Remedy != "" {
			fmt.Fprintf(table, "  remedy: %s\n", printable(h.Remedy))
		}
	}
	return table.Flush()
}

// printable keeps a host, which writes its own ByoHost, from controlling the operator's terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
