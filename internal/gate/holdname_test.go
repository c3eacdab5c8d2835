package gate

import (
	"reflect"
	"testing"
	"time"

	"nodegate/internal/clock"
)

func TestNamedRequestTouchesOnlyItsOwnHold(t *testing.T) {
	at := func(boot string, up time.Duration) clock.Instant { return clock.Instant{Boot: boot, Up: up} }
	held := State{Registration: Hold{Active: true, Armed: at("a", time.Second)}}
	name := held.NameOf(Registration)
	for what, s := range map[string]State{
		"a hold that has failed":  {Registration: Hold{Armed: at("a", time.Second), Outcome: Failed}},
		"the next try":            {Registration: Hold{Active: true, Armed: at("a", 2*time.Second)}},
		"a hold of the next boot": {Registration: Hold{Active: true, Armed: at("b", time.Second)}},
		"the scheduling hold":     {Scheduling: Hold{Active: true, Armed: at("a", time.Second)}},
	} {
		if after := s; after.RequestNamed(name) || !reflect.DeepEqual(after, s) {
			t.Errorf("the request has changed %s: %+v", what, after)
		}
	}
	if !held.RequestNamed(name) || held.Registration.Requested != Manual || held.RequestNamed(name) {
		t.Errorf("%+v", held)
	}
}
