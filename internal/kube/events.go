package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Event is something that happened to the host's Node or ByoHost.
type Event struct {
	Time            time.Time
	Reason, Message string
	Warning         bool
}

// Refused reports whether the apiserver has turned that very request down, as opposed to being unable to take any.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Post creates an Event. Its name comes from its content, so a retry after a lost reply makes no second one.
func (c *Client) Post(ctx context.Context, about corev1.ObjectReference, e Event) error {
	event := corev1.Event{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("%.200s.%.8x", about.Name, sha256.Sum256(fmt.Append(nil, e.Time.UnixNano(), e.Reason, about.Namespace))),
		},
		InvolvedObject: about,
		Source:         corev1.EventSource{Component: "nodegate", Host: about.Name},
		Type:           corev1.EventTypeNormal, Reason: e.Reason, Message: e.Message,
		FirstTimestamp: metav1.NewTime(e.Time), LastTimestamp: metav1.NewTime(e.Time), Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	err := Write(ctx, c.Request(http.MethodPost, "/api/v1/namespaces", cmp.Or(about.Namespace, metav1.NamespaceDefault), "events"), runtime.ContentTypeJSON, event)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
