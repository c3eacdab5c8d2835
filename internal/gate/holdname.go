package gate

import "fmt"

// HoldName tells one hold from every other, on this host or any other. A request from afar names the hold that it is for.
type HoldName string

func (h Hold) name(kind Kind) HoldName {
	return HoldName(fmt.Sprintf("%s/%s/%d", kind, h.Armed.Boot, h.Armed.Up.Microseconds()))
}

// PresentHold names the hold that Request would end. It is empty if none has begun.
func (s State) PresentHold() HoldName {
	for _, kind := range Kinds {
		if hold := s.Hold(kind); hold.Active && !hold.Armed.IsZero() {
			return hold.name(kind)
		}
	}
	return ""
}

// Named returns zero values unless that is the present or latest hold of its kind.
func (s State) Named(name HoldName) (Kind, Hold) {
	for _, kind := range Kinds {
		if hold := s.Hold(kind); !hold.Armed.IsZero() && hold.name(kind) == name {
			return kind, *hold
		}
	}
	return "", Hold{}
}
