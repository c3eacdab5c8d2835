package node

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"nodegate/internal/clock"
)

const (
	watchLength = 20 * time.Minute
	// A watch that ends sooner than this counts as a failure, so a server that drops each one is not hammered.
	shortWatch = 30 * time.Second
)

var errWatchEnded = errors.New("the watch was cut off")

// Watch reports the Node at each change until ctx ends: nil if there is none, or an error while it cannot be read.
func (c *Client) Watch(ctx context.Context, report func(*corev1.Node, error)) {
	backoff := c.NewBackoff()
	for ctx.Err() == nil {
		began, length := time.Now(), clock.Jitter(watchLength)
		err := c.listAndWatch(ctx, length, report)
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

func (c *Client) byName() *rest.Request {
	return c.request(http.MethodGet).Resource("nodes").Param("fieldSelector", "metadata.name="+c.Name)
}

// listAndWatch always ends with an error. It lists, where a get would find the Node too, because only a list
// gives the version from which a watch misses nothing, whether or not the Node exists.
func (c *Client) listAndWatch(ctx context.Context, length time.Duration, report func(*corev1.Node, error)) error {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	list, err := c.list(ctx)
	if err != nil {
		return err
	}
	var node *corev1.Node
	if len(list.Items) > 0 {
		node = &list.Items[0]
	}
	report(node, nil)

	stream, err := c.byName().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		switch {
		case !isNode:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			node = nil
		}
		report(node, nil)
	}
	return errWatchEnded
}

func (c *Client) list(ctx context.Context) (*corev1.NodeList, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	list := &corev1.NodeList{}
	return list, c.byName().Do(ctx).Into(list)
}
