package adapter

import (
	"context"
	"errors"
	"time"
)

const (
	// maxReconnectWait stays well below the 150 s for which Telegram keeps a press.
	maxReconnectWait = 15 * time.Second
	// steady is how long a connection must last before the next may follow at once.
	steady = 30 * time.Second
)

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks a fault that trying again cannot mend.
func Fatal(err error) error { return fatal{err} }

// Persist tries a step until it works or ctx ends, and reports each failure. It
// returns only a Fatal one.
func Persist(ctx context.Context, health *Health, step func(context.Context) error) error {
	backoff := Backoff{Max: maxReconnectWait}
	for {
		began := time.Now()
		err := step(ctx)
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // a step that was told to stop has not failed
		}
		if f, ok := errors.AsType[fatal](err); ok {
			return f.error
		}
		health.Report(err)
		if time.Since(began) > steady {
			backoff.Reset()
		}
		if !backoff.Wait(ctx, RetryAfter(err)) {
			return nil
		}
	}
}

// Supervise keeps a connection up until ctx ends or a fault is Fatal. A
// connection returns nil when the platform has merely asked for a new one.
func Supervise(ctx context.Context, health *Health, connect func(context.Context) error) error {
	for pause := (Backoff{Max: 250 * time.Millisecond}); ; {
		if err := Persist(ctx, health, connect); err != nil || !pause.Wait(ctx, 0) {
			return err
		}
	}
}
