package node

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// Sighting is the Node as last seen.
type Sighting struct {
	// Known is false while the Node cannot be read. Node is nil then, and also if there is none.
	Known bool
	Node  *corev1.Node
	Check check.Check
}

const (
	watchLength = 20 * time.Minute
	// A watch that ends sooner than this counts as a failure, so a server that drops each one is not hammered.
	shortWatch = 30 * time.Second
)

var errWatchEnded = errors.New("the watch was cut off")

// Watch reports the Node at each change until ctx ends. urgent says whether a hold is waiting on it.
func (c *Client) Watch(ctx context.Context, urgent func() bool, report func(Sighting)) {
	for failures := 0; ctx.Err() == nil; {
		began, length := time.Now(), clock.Jitter(watchLength)
		err := c.watchOnce(ctx, length, report)
		lasted := time.Since(began)
		if lasted > shortWatch {
			failures = 0
		}
		if ctx.Err() != nil || lasted >= length {
			continue
		}
		report(Sighting{Check: c.Explain(err)})
		clock.Sleep(ctx, BackOff(failures, urgent(), err))
		failures++
	}
}

// BackOff is the rest after a failed request. It spreads a fleet's return after an outage, unless a hold is waiting.
func BackOff(failures int, urgent bool, err error) time.Duration {
	denied := Denied(err)
	first, most := 2*time.Second, 30*time.Second
	switch {
	case urgent && denied: // an apiserver that has just started denies everything for a moment
		first, most = 50*time.Millisecond, 10*time.Second
	case urgent:
		first, most = 50*time.Millisecond, 500*time.Millisecond
	case denied:
		most = 5 * time.Minute
	}
	return clock.Jitter(min(first<<min(failures, 10), most))
}

// watchOnce always ends with an error.
func (c *Client) watchOnce(ctx context.Context, length time.Duration, report func(Sighting)) error {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	node, err := c.Get(ctx) // a watch says nothing about a Node that does not exist
	if err != nil {
		return err
	}
	report(c.sighting(node))
	stream, err := c.request(http.MethodGet).Resource("nodes").
		Param("watch", "true").Param("fieldSelector", "metadata.name="+c.name).Watch(ctx)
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
		report(c.sighting(node))
	}
	return errWatchEnded
}

func (c *Client) sighting(node *corev1.Node) Sighting {
	if node == nil {
		return Sighting{Known: true, Check: check.Fail(check.NodeMissing, "there is no Node %s", c.name)}
	}
	node.ManagedFields, node.Status.Images = nil, nil // the bulk of a Node, and of no use here
	return Sighting{Known: true, Node: node, Check: check.Pass(check.Node, "Node %s is registered", c.name)}
}
