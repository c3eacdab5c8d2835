package check

// CNILeftovers is the search for signs of an earlier network. Where one is proof, the cni check fails with the same reason.
const CNILeftovers Name = "cni-leftovers"

// The reasons of the cni-leftovers check.
const (
	CNIConfigOld     Reason = "CNIConfigOld"
	CNISampleNetwork Reason = "CNISampleNetwork"
	CNIBridgeStale   Reason = "CNIBridgeStale"
)

var cniLeftoversCheck = Definition{
	Name: CNILeftovers,
	reasons: map[Reason]reasonDefinition{
		CNIConfigOld:     {remedy: "Remove it if it is a leftover, or set cni.moveLeftovers."},
		CNISampleNetwork: {remedy: "Remove that file: pods on it cannot reach other nodes. If it is meant, name its network in cni.expect."},
		CNIBridgeStale:   {remedy: "Delete the bridge (`ip link del NAME`) while no pod uses it. If the host's own network runs over it, correct the config instead."},
	},
}
