package byoh

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/telemetry"
)

// releaseCondition has an operator's latest request to end a hold, and then the agent's answer.
// It is in the status because BYOH's webhook lets no operator change the rest of a ByoHost.
const releaseCondition = "NodegateRelease"

// ReleaseResult is how far a request has come.
type ReleaseResult string

// The results.
const (
	Requested    ReleaseResult = "Requested"
	Released     ReleaseResult = "Released"
	Refused      ReleaseResult = "Refused"
	NotLifted    ReleaseResult = "NotLifted"
	AlreadyEnded ReleaseResult = "AlreadyEnded"
)

// Release is a request to end one hold, or its answer.
type Release struct {
	Hold    gate.HoldName
	Result  ReleaseResult
	Message string
	At      time.Time
}

func releaseOf(c Condition) Release {
	hold, message, _ := strings.Cut(c.Message, ": ")
	return Release{Hold: gate.HoldName(hold), Result: ReleaseResult(c.Reason), Message: message, At: c.LastTransitionTime.Time}
}

func (r Release) condition() Condition {
	c := Condition{
		Type: releaseCondition, Status: metav1.ConditionFalse, Reason: string(r.Result),
		Message: string(r.Hold) + ": " + r.Message, LastTransitionTime: metav1.NewTime(r.At),
	}
	switch r.Result {
	case Requested:
		c.Status = metav1.ConditionUnknown
	case Released:
		c.Status = metav1.ConditionTrue
	default:
		c.Severity = "Info"
	}
	return c
}

// RequestRelease asks the agent to end the hold that this version of its ByoHost shows. It is for an operator's client.
func RequestRelease(ctx context.Context, client *rest.RESTClient, seen *Host) error {
	request := Release{Hold: seen.Report().Hold, Result: Requested, Message: "the agent has not answered yet", At: time.Now()}
	status := client.Verb(http.MethodPatch).AbsPath(Collection(seen.Metadata.Namespace), seen.Metadata.Name, "status")
	// Under the agent's own name, the write would count as a sign of the agent's life.
	return kube.WriteAs(ctx, "nodegate-fleet", status, types.MergePatchType, seen.withConditions([]Condition{request.condition()}, releaseCondition))
}

// RequestedHold names the hold of a request that has no answer yet. It is empty if there is no such request.
func (s State) RequestedHold() gate.HoldName {
	if s.Host == nil {
		return ""
	}
	if r := releaseOf(s.Host.conditions()[releaseCondition]); r.Result == Requested {
		return r.Hold
	}
	return ""
}

// answer leaves a request as it is for as long as the gate may still act on it.
func (r Release) answer(status telemetry.Status, state gate.State) Release {
	answer := Release{Hold: r.Hold, At: time.Now()}
	kind, hold := state.Named(r.Hold)
	notLifted := slices.IndexFunc(status.Checks, func(c check.Check) bool { return c.Reason == check.HoldNotLifted })
	switch refusal := status.ReleaseRefusal(); {
	case r.Result != Requested:
		return r
	case hold.Active && hold.Requested == "" && refusal != nil:
		answer.Result, answer.Message = Refused, strings.ReplaceAll(refusal.Error(), "\n", "; ")
	case hold.Active && hold.Requested == "":
		return r
	case !hold.Active && hold.Outcome != gate.Manual:
		answer.Result, answer.Message = AlreadyEnded, "that hold was over when the request arrived, and nothing was released"
	case notLifted >= 0:
		answer.Result, answer.Message = NotLifted, status.Checks[notLifted].Message
	case status.Phase.Kind() == kind && (hold.Active || kind == gate.Scheduling):
		return r // kubelet has yet to start, or the Node has yet to be written
	case kind == gate.Registration && state.Scheduling.Active:
		answer.Result, answer.Message = Released, "the registration hold has ended, and the scheduling hold stays until CNI works"
	default:
		answer.Result, answer.Message = Released, "the "+string(kind)+" hold has ended"
	}
	return answer
}
