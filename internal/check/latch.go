package check

// Latch is whether the latch backs up a scheduling hold.
const Latch Name = "latch"

// The reasons of the latch check.
const (
	LatchAbsent     Reason = "LatchAbsent"
	LatchExpired    Reason = "LatchExpired"
	LatchIgnored    Reason = "LatchIgnored"
	LatchNotRemoved Reason = "LatchNotRemoved"
)

var latchCheck = Definition{
	Name: Latch,
	reasons: map[Reason]reasonDefinition{
		LatchAbsent:     {remedy: "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain."},
		LatchExpired:    {remedy: "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain."},
		LatchIgnored:    {remedy: "Nothing, with CRI-O or cri-dockerd. With containerd, look for a config that sorts ahead of the latch, or restart it."},
		LatchNotRemoved: {remedy: "Delete the file that the message names; the agent keeps trying."},
	},
}
