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
		"version":                 0,
		"explain":                 0,
		"explain CNIPluginMising": exitFailure,
		"validate good":           0,
		"validate bad":            exitFailure,
		"validate absent":         exitFailure,
		"status --config absent":  exitFailure,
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

func TestExplainFindsAReasonAsPeopleCopyIt(t *testing.T) {
	for asked, want := range map[string]string{
		"(timeout)": "Timeout: No answer", "Stale:": "Remedy: Check that the host is on", "NotChecked": "no evidence", "NodeHasNoID": "\nOn BYOH: Nothing",
		"RegistrationHoldWaived": "a static pod", "ObservedSchedulingHoldDeadline": "by its deadline", "NodegateCNINotReady": "NetworkUnavailable",
	} {
		var out strings.Builder
		cmd := explainCommand()
		cmd.SetArgs([]string{asked})
		cmd.SetOut(&out)
		if err := cmd.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s: %q, %v", asked, out.String(), err)
		}
	}
}
