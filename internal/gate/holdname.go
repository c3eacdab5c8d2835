package gate

// HoldName tells one hold from every other, on this host or any other. A request from afar names the hold that it is for.
type HoldName string

func (h Hold) name(kind Kind) HoldName {
	return HoldName(string(kind) + "/" + h.Armed.Boot + "/" + h.Armed.Up.String())
}

// NameOf is empty unless the hold of that kind has begun, and is still on.
func (s State) NameOf(kind Kind) HoldName {
	if hold := s.Hold(kind); hold.Active && !hold.Armed.IsZero() {
		return hold.name(kind)
	}
	return ""
}

// Named finds a hold, whether it is on or over. It returns zero values once a later hold of the same kind has replaced that hold.
func (s State) Named(name HoldName) (Kind, Hold) {
	for _, kind := range Kinds {
		if hold := s.Hold(kind); !hold.Armed.IsZero() && hold.name(kind) == name {
			return kind, *hold
		}
	}
	return "", Hold{}
}

// RequestNamed asks for the hold of that name to end as Manual, and reports whether that has changed anything.
// Unlike Request, it never arms a hold.
func (s *State) RequestNamed(name HoldName) bool {
	kind, hold := s.Named(name)
	if !hold.Active || hold.Requested != "" {
		return false
	}
	s.Hold(kind).Requested = Manual
	return true
}
