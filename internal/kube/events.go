package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Event is something that happened to the host's Node or ByoHost.
type Event struct {
	Time            time.Time
	Reason, Message string
	Warning         bool
}

// Reference names an object.
type Reference struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid,omitempty"`
}

// coreEvent is an Event as the apiserver takes it.
type coreEvent struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	About    Reference         `json:"involvedObject"`
	Source   struct {
		Component string `json:"component"`
		Host      string `json:"host"`
	} `json:"source"`
	Type    string      `json:"type"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	First   metav1.Time `json:"firstTimestamp"`
	Last    metav1.Time `json:"lastTimestamp"`
	Count   int         `json:"count"`
}

// Refused reports whether the apiserver has rejected this request, as opposed to being unable to serve any request.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Post creates an Event. Its name comes from its content, so a retry after a lost reply makes no second Event.
func (c *Client) Post(ctx context.Context, about Reference, e Event) error {
	event := coreEvent{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}, About: about, Type: "Normal", Reason: e.Reason, Message: e.Message,
		First: metav1.NewTime(e.Time), Last: metav1.NewTime(e.Time), Count: 1,
	}
	event.Metadata.Name = fmt.Sprintf("%.200s.%.8x", about.Name, sha256.Sum256(fmt.Append(nil, e.Time.UnixNano(), e.Reason, about.Namespace)))
	event.Source.Component, event.Source.Host = "nodegate", about.Name
	if e.Warning {
		event.Type = "Warning"
	}
	err := Write(ctx, c.Request(http.MethodPost, "/api/v1/namespaces", cmp.Or(about.Namespace, metav1.NamespaceDefault), "events"), runtime.ContentTypeJSON, event)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
