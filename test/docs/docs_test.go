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

	"nodegate/internal/providerid/provider"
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

func TestEachProviderHasAnEntry(t *testing.T) {
	_, providers, _ := strings.Cut(read(t, "docs/configuration.md"), "## Providers")
	same(t, find("^\\| `([\\w-]+)`", providers), provider.Names())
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

func TestManualIsReadInFifteenMinutes(t *testing.T) {
	words := 0
	for _, page := range []string{"README.md", "docs/byoh.md", "docs/how-it-works.md", "docs/troubleshooting.md"} {
		words += len(strings.Fields(read(t, page)))
	}
	if words > 4000 {
		t.Errorf("its four pages have %d words", words)
	}
}
