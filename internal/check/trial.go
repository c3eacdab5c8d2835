package check

// Trial is whether a pod has really started on a new node.
const Trial Name = "trial"

var trialCheck = Definition{Name: Trial, Required: ForSecondStage, History: HistoryOfChanges}

// The reasons of Trial.
var (
	TrialPending = Trial.reason("TrialPending",
		"The trial's pod has neither started nor failed yet.",
		"Nothing, unless it lasts: then fix the first failing check.", pending)
	TrialFailing = Trial.reason("TrialFailing",
		"kubelet cannot make the pod's sandbox. After the hold it is a warning, until a pod starts.",
		"Fix what kubelet's error names; kubelet keeps trying, and the hold ends when a pod starts.")
	TrialWrongRange = Trial.reason("TrialWrongRange",
		"host-local has given a pod an address outside the Node's pod CIDR. It is a warning if the range contains that CIDR.",
		"Give host-local this Node's pod CIDR in that config. If the range is meant, name its network in cni.expect.")
	TrialNotMade = Trial.reason("TrialNotMade",
		"A warning: the pod could not be placed, or has neither started nor failed in time.",
		"Nothing, if pods start. To do without the trial, set cni.trial: false.", unseen)
	TrialNotRemoved = Trial.reason("TrialNotRemoved",
		"The pod's manifest should have gone, and cannot be deleted.",
		"Delete the file that the message names; the agent keeps trying.")
)

// Cordon is whether a cordon backs up the second stage of a scheduling hold.
const Cordon Name = "cordon"

var cordonCheck = Definition{Name: Cordon}

// CordonAbsent is the only reason of Cordon.
var CordonAbsent = Cordon.reason("CordonAbsent",
	"A warning: the cordon could not be set, so the second stage holds nothing.",
	"Nothing, if the trial and your checks pass. Otherwise `kubectl cordon NAME` keeps workloads off.")
