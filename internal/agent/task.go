package agent

import "context"

// task is one observer's goroutine. It runs for as long as its key, which is all that it depends on, stays the same.
type task[K comparable] struct {
	key    K
	cancel context.CancelFunc
	pokes  chan struct{}
}

// observer is what a task's goroutine is given.
type observer struct {
	// report runs a function on the loop, unless the task has been replaced by then.
	report func(func())
	poked  <-chan struct{}
}

// follow makes the task run for key, or not at all if key is the zero value. It reports whether that was a change.
func (t *task[K]) follow(ctx context.Context, updates chan<- func(), key K, run func(context.Context, observer)) bool {
	var none K
	if key == t.key {
		return false
	}
	if t.cancel != nil {
		t.cancel()
	}
	*t = task[K]{key: key}
	if key == none {
		return true
	}
	ctx, t.cancel = context.WithCancel(ctx)
	t.pokes = make(chan struct{}, 1)
	go run(ctx, observer{poked: t.pokes, report: func(update func()) {
		guarded := func() {
			if ctx.Err() == nil {
				update()
			}
		}
		select {
		case updates <- guarded:
		case <-ctx.Done():
		}
	}})
	return true
}

func (t *task[K]) running() bool { return t.cancel != nil }

// poke asks for a fresh look. Pokes merge.
func (t *task[K]) poke() { signal(t.pokes) }

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
