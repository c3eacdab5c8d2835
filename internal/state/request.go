package state

import (
	"crypto/rand"
	"path/filepath"

	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// request is an operator's request to end a hold. It has a file of its own, which Update never writes,
// so it needs no lock, and a slow or frozen process cannot overwrite it.
type request struct {
	ID      string        `json:"id"`
	Outcome gate.Outcome  `json:"outcome"`
	At      clock.Instant `json:"at"`
	// Join and Kind name the hold, so that the request does not end a later hold.
	Join string    `json:"join"`
	Kind gate.Kind `json:"kind"`
	// A request from afar has only an ID and Hold.
	Hold gate.HoldName `json:"hold,omitempty"`
}

// storedState is the content of the state's file.
type storedState struct {
	gate.State
	// LastRequest is the ID of the latest request that State includes. A process that stores a decision from before
	// a request also stores the earlier ID, so the request is applied again.
	LastRequest string `json:"lastRequest,omitempty"`
}

func (s *Store) requestFile() string { return filepath.Join(s.runDir, "request.json") }

// Request asks for the present hold to end, as gate.State.Request does. Every Load sees the request from then on,
// and the next Update stores it with the state. After an error, the request stands for this Store alone.
func (s *Store) Request(outcome gate.Outcome, now clock.Instant) (kind gate.Kind, held bool, err error) {
	state := s.Load()
	if kind, held = state.Request(outcome, now); !held {
		return kind, false, nil
	}
	return kind, true, s.file(request{Outcome: outcome, At: now, Join: state.Join, Kind: kind}, state)
}

// RequestNamed is Request for one hold, as gate.State.RequestNamed is.
func (s *Store) RequestNamed(name gate.HoldName) error {
	state := s.Load()
	if !state.RequestNamed(name) {
		return nil
	}
	return s.file(request{Hold: name}, state)
}

// file stores a request. requested is the state with that request applied.
func (s *Store) file(r request, requested gate.State) error {
	r.ID = rand.Text()
	if writeFile(s.requestFile(), r) != nil {
		return s.save(requested) // the run directory is full, but the disk may not be
	}
	s.load()
	return nil
}

// load reads the state and applies a new request to it. It reports whether another process has changed either.
func (s *Store) load() (changed bool) {
	changed = s.state.load()
	r, stored := readFile[request](s.requestFile()), &s.state.value
	if r.ID == "" || r.ID == stored.LastRequest {
		return changed
	}
	next := stored.State
	if r.Hold != "" {
		stored.RequestNamed(r.Hold)
	} else if kind, _ := next.Request(r.Outcome, r.At); next.Join == r.Join && (kind == r.Kind || r.Outcome == gate.Removed) {
		stored.State = next
	}
	stored.LastRequest = r.ID
	return true
}

func (s *Store) save(state gate.State) error {
	return s.state.save(storedState{State: state, LastRequest: s.state.value.LastRequest})
}
