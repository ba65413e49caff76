package redisscripts

import (
	"context"

	"github.com/redis/go-redis/v9"
)

var flagScript = script("gate.lua", "flag.lua")

func (g *Gate) flag(ctx context.Context, voucherID string, state State, detail string) *redis.Cmd {
	return flagScript.Run(ctx, g.client, gateKeys(voucherID, earlierKeys(voucherID)...), gateArgs(string(state), detail))
}

// FlagStale stops a gate from deciding until it is reloaded, if it still has the given mark.
func (g *Gate) FlagStale(ctx context.Context, voucherID string, seen Mark) (bool, error) {
	return g.flag(ctx, voucherID, Stale, seen.stored).Bool()
}

// Invalidate is FlagStale whatever the mark.
func (g *Gate) Invalidate(ctx context.Context, voucherID string) error {
	return g.flag(ctx, voucherID, Stale, "*").Err()
}

// Halt stops a voucher, also for instances of the earlier release, until [Gate.Install] is told to
// replace the halted gate.
func (g *Gate) Halt(ctx context.Context, voucherID, reason string) error {
	return g.flag(ctx, voucherID, Halted, reason).Err()
}
