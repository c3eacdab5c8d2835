package check

// Custom stands for all of the operator's checks, which share their reasons. No result has this name.
const Custom Name = "checks"

// The reasons of the operator's checks.
var (
	CheckFailing = Custom.reason("CheckFailing",
		"One of your checks fails.",
		"Bring up what the message names, or correct that check in nodegate's config.")
	CheckUnknown = Custom.reason("CheckUnknown",
		"One of your checks has run out of time, or its command has exited with neither 0 nor 1. That does not pass.",
		"Find out why that check gives no verdict. If it is only slow, raise its timeout.")
	CheckNeedsNode = Custom.reason("CheckNeedsNode",
		"One of your checks looks at the Node, which has not been read.",
		"Nothing, unless it lasts: then fix what the node check names.", pending)
	CheckNotVisible = Custom.reason("CheckNotVisible",
		"A warning: this user or container cannot make one of your checks, so it holds nothing.",
		"Run this as root. On Bottlerocket, use the superpowered host container, or another kind of check.", unseen, conditionFalse)
)

// ConditionPrefix begins the type of the Node condition of each of the operator's checks.
const ConditionPrefix = "nodegate/"

// Define returns the definition of one of the operator's checks.
func Define(name string, required Requirement) *Definition {
	return &Definition{Name: Name(name), Required: required, History: HistoryOfChanges, Condition: ConditionPrefix + name}
}

// ReservedNames are the built-in checks', and those of the history's other kinds of entry.
func ReservedNames() []Name { return append(Names(), Custom, "hold", "observed") }
