// Package pause sleeps until a time has passed or a context has ended.
package pause

import (
	"context"
	"time"
)

// For waits, and reports false if the context ended first.
func For(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
