package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"nodegate/internal/byoh"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
)

const (
	pageSize = "500"
	// pageTimeout allows for a page of a few megabytes on a slow link, and for a login in a browser.
	pageTimeout = 2 * time.Minute
)

// Scope says which hosts to read.
type Scope struct {
	Client *rest.RESTClient
	// Namespace is empty for all namespaces. Selector is a label selector for the ByoHosts.
	Namespace, Selector string
}

// Source is a copy of the ByoHosts and Machines of a scope.
type Source struct {
	hosts    *collection[byoh.Host, Host]
	machines *collection[machine, machine]
}

// Read lists once. Fleet says whether that has worked.
func (s Scope) Read(ctx context.Context) *Source {
	source := &Source{
		hosts: s.hosts(),
		machines: &collection[machine, machine]{
			scope: Scope{Client: s.Client, Namespace: s.Namespace}, resource: "machines", reduce: machineOf,
			apis: []string{"/apis/cluster.x-k8s.io/v1beta2", "/apis/cluster.x-k8s.io/v1beta1"},
		},
	}
	var listing sync.WaitGroup
	listing.Go(func() { source.hosts.list(ctx) })
	source.machines.list(ctx)
	listing.Wait()
	return source
}

func (s Scope) hosts() *collection[byoh.Host, Host] {
	return &collection[byoh.Host, Host]{scope: s, apis: []string{byoh.API}, resource: "byohosts", reduce: hostOf}
}

// Follow keeps the copy up to date until ctx ends.
func (s *Source) Follow(ctx context.Context) {
	go s.machines.follow(ctx)
	s.hosts.follow(ctx)
}

// Fleet returns an error for as long as the ByoHosts cannot be read.
func (s *Source) Fleet() (f Fleet, err error) {
	s.hosts.mu.Lock()
	defer s.hosts.mu.Unlock()
	s.machines.mu.Lock()
	defer s.machines.mu.Unlock()
	if s.hosts.err != nil {
		return f, s.hosts.explain()
	}
	if s.machines.err != nil {
		f.Warning = fmt.Sprintf("ByoMachines are shown in place of Machines, which could not be listed: %v", s.machines.err)
		f.machinesErr = s.machines.explain()
	}
	f.Hosts = assemble(s.hosts.items, s.machines.items, time.Now())
	return f, nil
}

// collection keeps a V for each object of type T, so that 5,000 hosts take little memory.
type collection[T, V any] struct {
	scope Scope
	// apis are tried in turn, until the cluster serves one.
	apis     []string
	resource string
	reduce   func(*T) (key, V)

	// api and version are those of the latest list.
	api, version string

	mu    sync.Mutex
	items map[key]V
	err   error
}

func (c *collection[T, V]) explain() error {
	return fmt.Errorf("reading %s: %w; is that the management cluster, and may this user read them?", c.resource, c.err)
}

func (c *collection[T, V]) request() *rest.Request {
	api := c.api
	if c.scope.Namespace != "" {
		api += "/namespaces/" + c.scope.Namespace
	}
	return c.scope.Client.Get().AbsPath(api, c.resource).Param("labelSelector", c.scope.Selector)
}

func (c *collection[T, V]) set(items map[key]V, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items, c.err = items, err
}

func (c *collection[T, V]) list(ctx context.Context) {
	var items map[key]V
	var err error
	for _, c.api = range c.apis {
		if items, err = c.readPages(ctx); !apierrors.IsNotFound(err) {
			break
		}
	}
	c.set(items, err)
}

func (c *collection[T, V]) readPages(ctx context.Context) (map[key]V, error) {
	items := map[key]V{}
	for next := ""; ; {
		limited, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := kube.Decode[kube.List[T]](c.request().Param("limit", pageSize).Param("continue", next).Do(limited))
		cancel()
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			k, item := c.reduce(&page.Items[i])
			items[k] = item
		}
		next, c.version = page.Metadata.Continue, page.Metadata.ResourceVersion
		if next == "" {
			return items, nil
		}
	}
}

// follow lists again after each watch. The apiserver ends a watch after 30 to 60 minutes, which is no failure.
func (c *collection[T, V]) follow(ctx context.Context) {
	for backoff := kube.NewBackoff(false); ctx.Err() == nil; c.list(ctx) {
		began, err := time.Now(), c.err
		if err == nil {
			err = kube.Follow(ctx, c.request(), c.version, c.change)
		}
		if time.Since(began) > time.Minute {
			backoff = kube.NewBackoff(false)
		} else if ctx.Err() == nil {
			c.set(nil, err)
			clock.Sleep(ctx, backoff.Next(err))
		}
	}
}

func (c *collection[T, V]) change(object *T, deleted bool) {
	k, item := c.reduce(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items[k] = item
	if deleted {
		delete(c.items, k)
	}
}

// get returns the zero value for an object that is not there.
func (c *collection[T, V]) get(k key) (V, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.items[k], c.err
}
