package e2e

import (
	"testing"

	"nodegate/test/lab"
)

// Each scenario is also its own control, which `make test-without-agent` runs. These say where the two differ.

// withAgent runs steps that act on the agent or ask it. The control leaves them out, and goes on to its symptom.
func withAgent(steps func()) {
	if !lab.WithoutAgent {
		steps()
	}
}

// worksAlone ends the control of a scenario whose outcome is the same without the agent.
func worksAlone(t *testing.T) {
	if lab.WithoutAgent {
		t.Skip("control: the host works alone, so the agent has to do no worse")
	}
}

// noBetterAlone ends the control of a scenario whose symptom the agent can only report. The symptom has to show.
func noBetterAlone(t *testing.T, shows bool, symptom string) {
	t.Helper()
	if lab.WithoutAgent && shows {
		lab.Symptom(t, "%s", symptom)
	}
}
