package output

import (
	"testing"
	"testing/synctest"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

func TestTrimComesOnceForEachRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trims int
		output := Trim(func() { trims++ })
		for _, step := range []struct {
			phase gate.Phase
			want  int
		}{{gate.Idle, 1}, {gate.Idle, 1}, {gate.HoldingRegistration, 1}, {gate.HoldingScheduling, 1}, {gate.Released, 2}, {gate.Released, 2}} {
			for range 10 {
				output(t.Context(), Pass{Status: telemetry.Status{Phase: step.phase}})
				time.Sleep(10 * time.Second)
			}
			if trims != step.want {
				t.Fatalf("%d trims by the end of %s, want %d", trims, step.phase, step.want)
			}
		}
	})
}
