//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExitCodes(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"good": "hold: {timeout: 4m}", "bad": "hold: {timeout: 4}"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	for command, want := range map[string]int{
		"version":                0,
		"validate good":          0,
		"validate bad":           exitFailure,
		"validate absent":        exitFailure,
		"status --config absent": exitFailure,
		"user-data --image registry.example.com/nodegate:1 good": 0,
		"user-data --image registry.example.com/nodegate:1 bad":  exitFailure,
		"status -o yaml": exitUsage,
		"version extra":  exitUsage,
		"stats":          exitUsage,
	} {
		if got := execute(t.Context(), strings.Fields(command)); got != want {
			t.Errorf("`nodegate %s` exits with %d, want %d", command, got, want)
		}
	}
}

func TestEachCommandIsDocumented(t *testing.T) {
	for _, page := range []string{"../../docs/commands.md", "../../packaging/nodegate.8"} {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, cmd := range newRoot().Commands() {
			if !cmd.Hidden && !strings.Contains(strings.ReplaceAll(string(content), `\-`, "-"), cmd.Name()) {
				t.Errorf("%s does not mention %s", page, cmd.Name())
			}
		}
	}
}
