// Package providerid owns the providerID: it resolves it, compares it with the Node's, and is alone in writing its record.
package providerid

import (
	"cmp"
	"context"
	"errors"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/providerid/record"
	"nodegate/internal/worker"
)

// Target is the host whose ID is wanted. Values are comparable.
type Target struct {
	Resolver Resolver
	// Joining says that a hold is waiting for the ID.
	Joining bool
	// ProbeInterval is the endpoint's. An operator who asks for fewer probes gets fewer lookups too.
	ProbeInterval time.Duration
	// Cluster is where to look for an older Node of the same name; zero if there is nowhere yet.
	Cluster kube.Endpoint
}

// Owner has the process's only copy of the ID.
type Owner struct {
	records record.Store
	// dialer gives each target's search for an older Node its share of the connections.
	dialer func() kube.DialFunc
	worker *worker.Worker[Target, result]
}

type result struct {
	// own is the host's ID, before it is compared with an older Node's.
	own    Resolution
	lookup lookup
	// commits counts the writes of the record, so that a resolution that began before one cannot undo it.
	commits int
}

// NewOwner returns an owner that sends wake after each change.
func NewOwner(records record.Store, dialer func() kube.DialFunc, wake worker.Signal) *Owner {
	return &Owner{records: records, dialer: dialer, worker: worker.New[Target, result](wake)}
}

// SetTarget keeps the ID of a host that has not joined up to date. The zero target stops that.
func (o *Owner) SetTarget(ctx context.Context, target Target) {
	reset := func(_ Target, r *result) {
		*r = result{own: Resolution{Check: check.Unknown(check.ProviderID, "it has not been resolved yet")}}
	}
	o.worker.SetTarget(ctx, target, reset, func(ctx context.Context, _ worker.Signal) { o.run(ctx, target) })
}

// run reports nothing until it has looked for an older Node, so that no release can overtake a conflict.
func (o *Owner) run(ctx context.Context, target Target) {
	var dial kube.DialFunc
	if target.Cluster.URL != "" {
		dial = o.dialer()
	}
	for {
		_, next := o.worker.Latest()
		stored, _ := o.records.Load() // Resolve reports a record that cannot be read
		recordedByOther := !next.own.Recorded && stored.ProviderID != "" && stored.Join == target.Resolver.Join
		// A file is read each time, since it may yet be corrected. An ID from the machine itself is read only until it is known.
		if !next.own.Check.OK || !target.Resolver.Settings.Intrinsic() || recordedByOther {
			next.own = o.resolve(ctx, target.Resolver)
		}
		if !target.Joining && next.own.Check.OK && next.own.Record.ProviderID != "" {
			if err := o.records.Writable(); err != nil { // the next join would fail
				next.own.Check = check.Fail(check.IDRecordFailed, "%v", err)
			}
		}
		delay := time.Minute
		if target.Joining {
			delay = max(time.Second, 2*target.ProbeInterval)
		}
		if next.own.Record.ProviderID != "" && target.Cluster.URL != "" && !next.lookup.repeat(ctx, target, dial) {
			delay = max(200*time.Millisecond, target.ProbeInterval/2)
		}
		o.worker.Update(ctx, func(r *result) {
			if r.commits == next.commits {
				r.own = next.own
			}
			r.lookup = next.lookup
		})
		if !clock.Sleep(ctx, delay) {
			return
		}
	}
}

// resolveLimit is above the time that a metadata service is given.
const resolveLimit = 10 * time.Second

// resolve reports a source that hangs, and keeps waiting for it: a read from a dead mount cannot be cancelled.
func (o *Owner) resolve(ctx context.Context, resolver Resolver) Resolution {
	source := cmp.Or(resolver.Settings.File, "provider "+resolver.Settings.Name)
	hung := Resolution{Check: check.Fail(check.IDSourceUnavailable, "%s does not answer; look for a mount that hangs", source)}
	overdue := time.AfterFunc(resolveLimit, func() { o.worker.Update(ctx, func(r *result) { r.own = hung }) })
	defer overdue.Stop()
	return resolver.Resolve(ctx, o.records)
}

// Audit takes the place of SetTarget on a host that has joined. nodeID is nil until the Node has been read.
func (o *Owner) Audit(ctx context.Context, resolver Resolver, nodeID *string) {
	o.SetTarget(ctx, Target{})
	own := resolver.Audit(o.records, nodeID)
	o.worker.Edit(func(r *result) { r.own = own })
}

// Resolution is the ID as it stands, and the result of the search for an older Node.
func (o *Owner) Resolution() (Resolution, check.Check) {
	target, r := o.worker.Latest()
	if r.lookup.found == nil {
		return r.own, r.lookup.check
	}
	return target.Resolver.Against(r.own, r.lookup.found), r.lookup.check
}

// Commit makes a join's ID durable. It returns the ID if it is the agent's to hand to kubelet.
func (o *Owner) Commit() (providerID string, err error) {
	id, _ := o.Resolution()
	switch {
	case id.Check.Blocks():
		return "", errors.New(id.Check.Message)
	case id.Record.ProviderID == "":
		return "", o.Retire() // an earlier join's ID must not come back at kubelet's next start
	}
	stored, err := o.write(id)
	if !gave(stored) {
		return "", err
	}
	return stored.ProviderID, err
}

// RecordFromNode records an ID that the Node has from another party, so that a change or a copied disk shows.
func (o *Owner) RecordFromNode() error {
	target, r := o.worker.Latest()
	if target != (Target{}) || r.own.Recorded || r.own.Record.ProviderID == "" {
		return nil
	}
	if old, _ := o.records.Load(); old.ProviderID != r.own.Record.ProviderID && !gave(old) {
		if err := o.Retire(); err != nil {
			return err
		}
	}
	_, err := o.write(r.own)
	return err
}

func (o *Owner) write(id Resolution) (stored record.Record, err error) {
	target, _ := o.worker.Latest()
	if id.Record, err = o.records.Commit(id.Record); err != nil {
		return stored, err
	}
	id.Recorded = true
	o.worker.UpdateFor(target, func(r *result) { r.own, r.commits = id, r.commits+1 })
	return id.Record, nil
}

// Retire sets the record aside, once the host has been reset.
func (o *Owner) Retire() error { return o.records.Retire() }
