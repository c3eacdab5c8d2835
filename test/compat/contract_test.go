// Package compat fails when something that a release promised is lost. Additions pass.
//
// testdata/contract.txt has one line for each promise. After a release, `go test ./test/compat -args -release`
// adds the new ones. It never removes a line.
package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

const contractFile = "testdata/contract.txt"

var release = flag.Bool("release", false, "add today's names to "+contractFile)

// missing returns the promises that are not kept.
func missing(promised, offered []string) []string {
	return slices.DeleteFunc(slices.Clone(promised), func(line string) bool { return slices.Contains(offered, line) })
}

func TestReleasedContractIsKept(t *testing.T) {
	content, err := os.ReadFile(contractFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.Split(strings.TrimSpace(string(content)), "\n")
	binary := build(t)
	offered := slices.Concat(binary.commands(t), binary.exitCodes(t), binary.configKeys(t),
		statusFields(t), reasons(), historyReasons(), conditions(), metrics(t), routes(), alerts(t),
		binary.fleet(t), byoHost(t), bundleFiles(t))
	if *release {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		if err := os.WriteFile(contractFile, []byte(strings.TrimSpace(strings.Join(all, "\n"))+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range missing(promised, offered) {
		t.Errorf("this was released, and is gone or has changed: %s", line)
	}
}
