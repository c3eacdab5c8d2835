package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"nodegate/internal/clock"
)

const (
	watchLength = 20 * time.Minute
	// A watch that ends sooner than this counts as a failure, so a server that drops every watch is not hammered.
	shortWatch = 30 * time.Second
)

var errWatchEnded = errors.New("the watch was cut off")

// List is one page of a collection.
type List[T any] struct {
	Metadata metav1.ListMeta
	Items    []T
}

// ByName asks for the objects of that name in a collection.
func (c *Client) ByName(collection, name string) *rest.Request {
	return c.Request(http.MethodGet, collection).Param("fieldSelector", "metadata.name="+name)
}

// Watch reports an object at each change until ctx ends: nil if there is none, or an error while it cannot be read.
func Watch[T any](ctx context.Context, c *Client, collection, name string, report func(*T, error)) {
	WatchAll(ctx, c, func() *rest.Request { return c.ByName(collection, name) }, func(*T) string { return name },
		func(objects []*T, err error) { report(append(objects, nil)[0], err) })
}

// WatchAll is Watch for all the objects that a request lists. nameOf tells them apart.
func WatchAll[T any](ctx context.Context, c *Client, request func() *rest.Request, nameOf func(*T) string, report func([]*T, error)) {
	backoff := c.NewBackoff()
	for ctx.Err() == nil {
		began, length := time.Now(), clock.Jitter(watchLength)
		limited, cancel := context.WithTimeout(ctx, length)
		err := listAndWatch(limited, request, nameOf, report)
		cancel()
		lasted := time.Since(began)
		if lasted > shortWatch {
			backoff = c.NewBackoff()
		}
		if ctx.Err() == nil && lasted < length {
			report(nil, err)
			clock.Sleep(ctx, backoff.Next(err))
		}
	}
}

// listAndWatch always ends with an error. It lists, where a get would find the object too, because only a list
// gives the version from which a watch misses nothing, whether or not the object exists.
func listAndWatch[T any](ctx context.Context, request func() *rest.Request, nameOf func(*T) string, report func([]*T, error)) error {
	list, err := Read[List[*T]](ctx, request())
	if err != nil {
		return err
	}
	objects := list.Items
	report(slices.Clone(objects), nil)

	return Follow(ctx, request(), list.Metadata.ResourceVersion, func(object *T, deleted bool) {
		objects = slices.DeleteFunc(objects, func(old *T) bool { return nameOf(old) == nameOf(object) })
		if !deleted {
			objects = append(objects, object)
		}
		report(slices.Clone(objects), nil)
	})
}

// Follow makes a watch of a request that lists, and reports each change after that version. It always ends with an error.
func Follow[T any](ctx context.Context, request *rest.Request, version string, changed func(object *T, deleted bool)) error {
	stream, err := request.Param("watch", "true").Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event metav1.WatchEvent
		if events.Decode(&event) != nil {
			return errWatchEnded
		}
		switch kind := watch.EventType(event.Type); kind {
		case watch.Added, watch.Modified, watch.Deleted:
			object := new(T)
			if err := json.Unmarshal(event.Object.Raw, object); err != nil {
				return err
			}
			changed(object, kind == watch.Deleted)
		default:
			failure := &apierrors.StatusError{}
			if json.Unmarshal(event.Object.Raw, &failure.ErrStatus) != nil || failure.Error() == "" {
				return errWatchEnded
			}
			return failure
		}
	}
}
