package byoh

import (
	"context"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodegate/internal/gate"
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
	return seen.withConditions([]Condition{request.condition()}, releaseCondition).
		send(ctx, client.Verb(http.MethodPatch).AbsPath(Collection(seen.Metadata.Namespace), seen.Metadata.Name, "status"))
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

// answer leaves a request as it is until its hold is over, and all that the hold had put in place is gone.
func (r Release) answer(status telemetry.Status, state gate.State) Release {
	answer := Release{Hold: r.Hold, At: time.Now()}
	kind, hold := state.Named(r.Hold)
	switch refusal := status.ReleaseRefusal(); {
	case r.Result != Requested:
		return r
	case hold.Active && refusal != nil:
		answer.Result, answer.Message = Refused, strings.ReplaceAll(refusal.Error(), "\n", "; ")
	case hold.Active || (kind == gate.Scheduling && state.NeedsCleanup()):
		return r
	case hold.Outcome != gate.Manual:
		answer.Result, answer.Message = AlreadyEnded, "that hold was over when the request arrived, and nothing was released"
	case kind == gate.Registration && state.Scheduling.Active:
		answer.Result, answer.Message = Released, "the registration hold has ended, and the scheduling hold stays until CNI works"
	default:
		answer.Result, answer.Message = Released, "the "+string(kind)+" hold has ended"
	}
	return answer
}
