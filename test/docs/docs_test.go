// Package docs keeps the manual in step with the code.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/telemetry"
)

const repo = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repo, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// find returns the first group of each match, sorted and without repeats.
func find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func same(t *testing.T, documented, actual []string) {
	t.Helper()
	if slices.Sort(actual); len(actual) == 0 || !slices.Equal(documented, actual) {
		t.Errorf("the docs have\n%v\nand the code has\n%v", documented, actual)
	}
}

func TestEachReasonHasAnEntryWithItsRemedy(t *testing.T) {
	page := read(t, "docs/reasons.md")
	var entries []string
	for _, name := range append(check.Names(), check.Custom) {
		for _, reason := range check.Reasons(name) {
			entries = append(entries, string(reason))
			same(t, find("^\\| `"+string(reason)+"` \\| .+ \\| (.+) \\|$", page), []string{check.Fail(reason, "").Remedy})
		}
	}
	same(t, find("^\\| `(\\w+)`", page), entries)
}

func TestEachKeyAndProviderHasAnEntry(t *testing.T) {
	keys, providers, _ := strings.Cut(read(t, "docs/configuration.md"), "## Providers")
	same(t, find("`((?:providerID|apiserver|cni|clusterAPI|hold|metrics)\\.[\\w.]+)`", keys+providers), config.Keys())
	same(t, find("^\\| `([\\w-]+)`", providers), provider.Names())
}

func TestEachKeyOfACheckHasAnEntry(t *testing.T) {
	same(t, find("^\\| `([\\w.]+)`", read(t, "docs/checks.md")), config.CheckKeys())
}

func TestEachMetricHasAnEntry(t *testing.T) {
	metrics := telemetry.NewMetrics("test")
	metrics.Update(telemetry.Status{})
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, family := range families {
		if strings.HasPrefix(family.GetName(), "nodegate_") {
			names = append(names, family.GetName())
		}
	}
	same(t, find("^\\| `(nodegate_\\w+)`", read(t, "docs/monitoring.md")), names)
}

func TestEachAlertHasARunbookEntry(t *testing.T) {
	same(t, find(`^## (\w+)$`, read(t, "docs/runbook.md")), find(`- alert: (\w+)$`, read(t, "packaging/prometheus/alerts.yaml")))
}

func TestNamedTestsExist(t *testing.T) {
	var source strings.Builder
	for _, dir := range []string{"internal", "test"} {
		_ = fs.WalkDir(os.DirFS(repo), dir, func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, "_test.go") {
				source.WriteString(read(t, path))
			}
			return nil
		})
	}
	named := find("`(Test[\\w/-]+)`", read(t, "docs/testing.md"))
	for _, name := range named {
		test, scenario, _ := strings.Cut(name, "/")
		if !strings.Contains(source.String(), "func "+test+"(") || (scenario != "" && !strings.Contains(source.String(), `"`+scenario+`":`)) {
			t.Errorf("there is no %s", name)
		}
	}
	if len(named) == 0 {
		t.Error("the page names no test")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := fs.Glob(os.DirFS(repo), "docs/*.md")
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, link := range find(`\]\(([^):]+)\)`, read(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(filepath.Join(repo, target))
			if err != nil || (anchor != "" && !slices.Contains(find(`^#+-(.+)$`, strings.ReplaceAll(strings.ToLower(read(t, target)), " ", "-")), anchor)) {
				t.Errorf("%s: %s leads nowhere", page, link)
			}
		}
	}
}
