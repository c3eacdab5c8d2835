package check

// ProviderID is whether the Node gets, or has, the right ID.
const ProviderID Name = "providerID"

var providerIDCheck = Definition{Name: ProviderID, Required: ForEveryJoin | AlwaysEnforced, History: HistoryOfChanges, Condition: "NodegateProviderIDValid"}

// The reasons of ProviderID.
var (
	IDSourceUnavailable = ProviderID.reason("IDSourceUnavailable",
		"The provider's source is down, missing or empty, or has not answered for 10 s.",
		"Fix the source that the message names; the hold ends when it answers.")
	IDMalformed = ProviderID.reason("IDMalformed",
		"The source gave something that is not an ID.",
		"Correct the ID at the source that the message names.")
	IDConflict = ProviderID.reason("IDConflict",
		"A Node of this name has another ID, or another machine's kubelet behind it.",
		"If the old Node is no longer in use, delete it (`kubectl delete node NAME`) and the join goes on. Otherwise give this host another name.")
	IDFromOtherHost = ProviderID.reason("IDFromOtherHost",
		"The ID was recorded on another machine, or under another name. A configured ID may move to a new machine of the same name once the old Node is deleted.",
		"If this is the same machine, or a restored backup that takes its place, delete the agent's provider-id*.json files. On a copy of a machine that is still in use, run `kubeadm reset --skip-phases remove-etcd-member`, which spares the original's etcd member, and give it a name and an ID of its own."+ResetWarning)
	IDRecordFailed = ProviderID.reason("IDRecordFailed",
		"The record cannot be read or written.",
		"Make the agent's state directory writable. If the record is damaged, delete the file that the message names.")
	IDAdopted = ProviderID.reason("IDAdopted",
		"The ID that this host's Node already has is used in place of the provider's.",
		"Nothing.")
	IDUnexpectedFormat = ProviderID.reason("IDUnexpectedFormat",
		"The ID that the operator gives kubelet is not in the provider's format, or an ID has a form that its controller no longer accepts. It is kept.",
		"Nothing, if that ID is meant. Otherwise remove it from kubelet's settings before the next join.")
	IDMismatch = ProviderID.reason("IDMismatch",
		"The joined Node's ID differs from the ID on record, or from the ID that kubelet runs with. During a join, kubelet has been given an ID other than the one on record.",
		"To keep the other ID, delete the agent's provider-id.json. To keep the recorded one, give kubelet no other, drain and delete the Node, and restart kubelet.")
	NodeHasNoID = ProviderID.reason("NodeHasNoID",
		"The Node exists without an ID, and kubelet will not fill it in.",
		"To give it one, drain and delete the Node, run `kubeadm reset`, and join again."+ResetWarning, conditionFalse)
	NodeIDInvalid = ProviderID.reason("NodeIDInvalid",
		"The joined Node's ID is a placeholder, or is a BYOH ID for another Node.",
		"An ID cannot be changed. Drain and delete the Node, remove that ID from kubelet's settings, run `kubeadm reset`, and join again."+ResetWarning)
)
