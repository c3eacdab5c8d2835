package check

// ProviderID is whether the Node gets, or has, the right ID.
const (
	ProviderID Name = "providerID"

	IDSourceUnavailable Reason = "IDSourceUnavailable"
	IDMalformed         Reason = "IDMalformed"
	IDConflict          Reason = "IDConflict"
	IDFromOtherHost     Reason = "IDFromOtherHost"
	IDRecordFailed      Reason = "IDRecordFailed"
	IDAdopted           Reason = "IDAdopted"
	IDUnexpectedFormat  Reason = "IDUnexpectedFormat"
	IDMismatch          Reason = "IDMismatch"
	NodeHasNoID         Reason = "NodeHasNoID"
	NodeIDInvalid       Reason = "NodeIDInvalid"
)

var providerIDCheck = Definition{
	Name: ProviderID, Required: ForEveryJoin | AlwaysEnforced, History: HistoryOfChanges, Condition: "NodegateProviderIDValid",
	reasons: map[Reason]reasonDefinition{
		IDSourceUnavailable: {remedy: "Fix the source that the message names; the hold ends when it answers."},
		IDMalformed:         {remedy: "Correct the ID at the source that the message names."},
		IDConflict:          {remedy: "If the old Node is no longer in use, delete it (`kubectl delete node NAME`) and the join goes on. Otherwise give this host another name."},
		IDFromOtherHost:     {remedy: "On a copy of another machine, run `kubeadm reset` and give it a name and an ID of its own. If this is the same machine, delete the agent's provider-id*.json files."},
		IDRecordFailed:      {remedy: "Make the agent's state directory writable. If the record is damaged, delete the file that the message names."},
		IDAdopted:           {remedy: "Nothing."},
		IDUnexpectedFormat:  {remedy: "Nothing, if that ID is meant. Otherwise remove it from kubelet's settings before the next join."},
		IDMismatch:          {remedy: "To keep the other ID, delete the agent's provider-id.json. To keep the recorded one, give kubelet no other, drain and delete the Node, and restart kubelet."},
		NodeHasNoID:         {remedy: "To give it one, drain and delete the Node, run `kubeadm reset`, and join again.", condition: conditionFalse},
		NodeIDInvalid:       {remedy: "An ID cannot be changed. Drain and delete the Node, remove that ID from kubelet's settings, run `kubeadm reset`, and join again."},
	},
}
