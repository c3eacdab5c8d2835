package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodegate/test/lab"
)

// The scenarios run the manual's own examples, which this file reads.

// shipped is the content of a file of the repository.
func shipped(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(lab.RepoDir(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

var codeBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// blocksAfter has the code blocks between a line of a page and the next heading.
func blocksAfter(t *testing.T, page, line string) (blocks []string) {
	t.Helper()
	_, rest, _ := strings.Cut(page, line+"\n")
	section, _, _ := strings.Cut(rest, "\n##")
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the manual has no example after %q", line)
	}
	return blocks
}

func checksExample(t *testing.T, heading string) []string {
	t.Helper()
	return blocksAfter(t, shipped(t, "docs/checks.md"), "### "+heading)
}

// guideStep has the lab's cluster and address in place of the example's.
func guideStep(t *testing.T, step string) string {
	t.Helper()
	block := blocksAfter(t, shipped(t, "docs/byoh.md")+shipped(t, "docs/cluster-api.md"), "<!-- steps: "+step+" -->")[0]
	return strings.NewReplacer("my-cluster", "lab", "192.0.2.10", lab.VIP).Replace(block)
}
