package docs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/internal/byoh/fleet"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func code(words ...string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func TestReferenceOfReasonsIsCurrent(t *testing.T) {
	sections := map[string][]check.Explanation{"general": check.General(), "fleet": fleet.Reasons(), "outcomes": telemetry.Outcomes()}
	for _, name := range append(check.Names(), check.Custom) {
		for _, reason := range check.Reasons(name) {
			sections[string(name)] = append(sections[string(name)], reason.Explain())
		}
	}
	for name, reasons := range sections {
		table := header("Reason", "Meaning", "Remedy")
		for _, e := range reasons {
			if e.Reason.OnlyDoctor() {
				e.Meaning += " *"
			}
			table += row(code(string(e.Reason)), e.Meaning, e.Remedy)
		}
		fixture.Generated(t, repo+"/docs/reasons.md", name, table)
	}
}

// short is a duration as people write it.
func short(d string) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d)
}

// allowed is empty for a key that takes free text.
func allowed(key config.Key) string {
	if key.Most > time.Duration(0) {
		return fmt.Sprintf("%s to %s", short(key.Least.String()), short(key.Most.String()))
	} else if key.Pattern != "" {
		return ""
	}
	return code(key.Words...)
}

func TestReferenceOfKeysIsCurrent(t *testing.T) {
	for page, keys := range map[string][]config.Key{"configuration.md": config.Keys(), "checks.md": config.CheckKeys()} {
		table := header("Key", "Default", "Values", "Meaning")
		for _, key := range keys {
			table += row(code(key.Name), code(short(key.Default)), allowed(key), key.Meaning)
		}
		fixture.Generated(t, repo+"/docs/"+page, "keys", table)
	}
}

func TestReferenceOfMetricsIsCurrent(t *testing.T) {
	metrics := telemetry.NewMetrics("test")
	metrics.Update(telemetry.Status{})
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	table := header("Metric", "Type", "Labels", "Value")
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if slices.Sort(labels); strings.HasPrefix(family.GetName(), "nodegate_") {
			table += row(code(family.GetName()), strings.ToLower(family.GetType().String()), code(labels...), family.GetHelp())
		}
	}
	fixture.Generated(t, repo+"/docs/monitoring.md", "metrics", table)
}
