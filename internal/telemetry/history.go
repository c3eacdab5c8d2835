package telemetry

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
)

const maxHistory = 200

// The kinds of entry about a hold, and about a hold that observe mode did not make. Every other kind is a check's name.
const (
	KindHold     = "hold"
	KindObserved = "observed"
)

// Entry is one thing that changed.
type Entry struct {
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	// Then lists the other forms that the same outage went on to take.
	Then []check.Reason `json:"then,omitempty"`
	// Seconds is how long it lasted; absent for an instant, and while it goes on.
	Seconds float64 `json:"seconds,omitempty"`
	Ongoing bool    `json:"ongoing,omitempty"`
}

// Line is the entry as a sentence, without its time.
func (e Entry) Line() string {
	line := e.Message
	for _, reason := range e.Then {
		line += ", then " + string(reason)
	}
	switch {
	case e.Ongoing:
		line += " [ongoing]"
	case seconds(e.Seconds) > 0:
		line += fmt.Sprintf(" [lasted %s]", seconds(e.Seconds))
	}
	return line
}

func seconds(s float64) time.Duration {
	d := time.Duration(s * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

// Item is an entry, with what is needed to finish it and to post it as an Event.
type Item struct {
	Entry
	Began clock.Instant `json:"began"`
	// Unposted marks an entry that still has to become an Event, and Warning gives that Event's type.
	Unposted bool `json:"unposted,omitempty"`
	Warning  bool `json:"warning,omitempty"`
}

// EventAge is as long as the apiserver keeps an Event. An older item is not posted.
const EventAge = time.Hour

// Key tells an item from every other.
func (i Item) Key() string { return fmt.Sprint(i.Time.UnixNano(), i.Reason) }

// Event is the item as an Event.
func (i Item) Event() kube.Event {
	return kube.Event{Time: i.Time, Reason: i.Reason, Message: i.Line(), Warning: i.Warning}
}

// History is what changed and when, oldest first, and bounded.
type History []Item

// Equal reports whether the two would be stored alike.
func (h History) Equal(other History) bool { return reflect.DeepEqual(h, other) }

// Entries is the part that status shows.
func (h History) Entries() []Entry {
	entries := make([]Entry, len(h))
	for i, item := range h {
		entries[i] = item.Entry
	}
	return entries
}

func (h *History) add(item Item) {
	item.Time = item.Began.Wall.Round(time.Millisecond)
	*h = append(*h, item)
	if len(*h) > maxHistory {
		// A flapping endpoint must not push out the record of the join, or what still goes on.
		expendable := func(i Item) bool { return !i.Ongoing && i.Kind != KindHold && i.Kind != KindObserved }
		oldest := max(0, slices.IndexFunc((*h)[:maxHistory/2], expendable))
		*h = slices.Delete(*h, oldest, oldest+1)
	}
}

var proxyPassword = lazy.Regexp(`(through the proxy \w+://)\S*@`)

// DropPasswords cleans the entries of earlier versions, which quoted a proxy's URL whole if it did not parse.
func (h *History) DropPasswords() {
	for i, item := range *h {
		(*h)[i].Message = proxyPassword().ReplaceAllString(item.Message, "$1")
	}
}

// Note records a change that has no length.
func (h *History) Note(c check.Check, at clock.Instant, post bool) {
	h.add(itemOf(c, at, post))
}

func itemOf(c check.Check, at clock.Instant, post bool) Item {
	return Item{Entry: Entry{Kind: string(c.Name), Reason: string(c.Reason), Message: c.Message}, Began: at, Unposted: post, Warning: true}
}

// Track opens an entry when a check stops being good, and gives it its length when that ends.
// c is the zero Check when the check no longer applies.
func (h *History) Track(name check.Name, c check.Check, at clock.Instant, post bool) {
	if c.Reason.Pending() {
		return
	}
	troubled := c.Blocks() || c.Warning
	if i := slices.IndexFunc(*h, func(i Item) bool { return i.Ongoing && i.Kind == string(name) }); i >= 0 {
		open := &(*h)[i]
		switch {
		case open.Reason == string(c.Reason) || slices.Contains(open.Then, c.Reason):
			return
		case troubled && IsOutage(open.Kind):
			open.Then = append(slices.Clip(open.Then), c.Reason)
			return
		}
		open.Ongoing, open.Seconds = false, max(at.Sub(open.Began), time.Millisecond).Round(time.Millisecond).Seconds()
	}
	if troubled {
		item := itemOf(c, at, post)
		item.Ongoing = true
		h.add(item)
	}
}

// IsOutage reports whether entries of that kind are about a server, and so are worth posting only once they have a length.
func IsOutage(kind string) bool {
	return check.Name(kind).Definition().History == check.HistoryOfProbes
}
