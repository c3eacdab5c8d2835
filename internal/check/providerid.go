package check

// ProviderID is whether the Node gets, or has, the right ID.
const ProviderID Name = "providerID"

var providerIDCheck = Definition{Name: ProviderID, Required: ForEveryJoin | AlwaysEnforced, History: HistoryOfChanges, Condition: "NodegateProviderIDValid"}

// The reasons of ProviderID.
var (
	IDSourceUnavailable = ProviderID.reason("IDSourceUnavailable", "Fix the source that the message names; the hold ends when it answers.")
	IDMalformed         = ProviderID.reason("IDMalformed", "Correct the ID at the source that the message names.")
	IDConflict          = ProviderID.reason("IDConflict", "If the old Node is no longer in use, delete it (`kubectl delete node NAME`) and the join goes on. Otherwise give this host another name.")
	IDFromOtherHost     = ProviderID.reason("IDFromOtherHost", "If this is the same machine, or a restored backup that takes its place, delete the agent's provider-id*.json files. On a copy of a machine that is still in use, run `kubeadm reset --skip-phases remove-etcd-member`, which spares the original's etcd member, and give it a name and an ID of its own."+ResetWarning)
	IDRecordFailed      = ProviderID.reason("IDRecordFailed", "Make the agent's state directory writable. If the record is damaged, delete the file that the message names.")
	IDAdopted           = ProviderID.reason("IDAdopted", "Nothing.")
	IDUnexpectedFormat  = ProviderID.reason("IDUnexpectedFormat", "Nothing, if that ID is meant. Otherwise remove it from kubelet's settings before the next join.")
	IDMismatch          = ProviderID.reason("IDMismatch", "To keep the other ID, delete the agent's provider-id.json. To keep the recorded one, give kubelet no other, drain and delete the Node, and restart kubelet.")
	NodeHasNoID         = ProviderID.reason("NodeHasNoID", "To give it one, drain and delete the Node, run `kubeadm reset`, and join again."+ResetWarning, conditionFalse)
	NodeIDInvalid       = ProviderID.reason("NodeIDInvalid", "An ID cannot be changed. Drain and delete the Node, remove that ID from kubelet's settings, run `kubeadm reset`, and join again."+ResetWarning)
)
