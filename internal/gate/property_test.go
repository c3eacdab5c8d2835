package gate_test

import (
	"testing"

	"pgregory.net/rapid"

	"nodegate/internal/gate"
)

// fixedSeeds is how many histories the tests with fixed seeds may use.
const fixedSeeds = 1000

func TestDecisionAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if _, err := histories.Draw(t, "history").play(product); err != nil {
			t.Fatal(err)
		}
	})
}

// Agreement would mean little if the histories never came to the end of a hold.
func TestHistoriesReachEveryOutcome(t *testing.T) {
	reached := map[string]int{}
	for seed := range fixedSeeds {
		ended, err := histories.Example(seed).play(product)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, key := range ended {
			reached[key]++
		}
	}
	t.Log(reached)
	for kind, outcomes := range map[gate.Kind][]gate.Outcome{
		gate.Registration: {gate.Passed, gate.Deadline, gate.Manual, gate.Failed, gate.Waived, gate.Abandoned},
		gate.Scheduling:   {gate.Passed, gate.Deadline, gate.Manual, gate.Abandoned},
	} {
		for _, outcome := range outcomes {
			if key := gate.TotalKey(kind, outcome); reached[key] == 0 {
				t.Errorf("no history reaches %s", key)
			}
		}
	}
}
