package redisscripts

import (
	"context"
	"errors"
	"time"

	"voucherd/domain"
)

var idsScript = script("clock.lua", "ids.lua")

const (
	// idEpoch is 2022-01-01T00:00:00Z. Its 31 bits of seconds last until 2090.
	idEpoch = 1640995200
	// idBlock must not exceed the 4,294 sequences that a microsecond is worth.
	idBlock = 4096
)

// ReserveIDs returns the first of count ids that no other call has been or will be given. It fails
// with a [ClockError] if the gate's clock is far from this machine's.
func (g *Gate) ReserveIDs(ctx context.Context) (first domain.ID, count int, err error) {
	check := startClockCheck(time.Now)
	reply, err := idsScript.Run(ctx, g.client, []string{idsKey}, idEpoch, idBlock, check.argument()).Int64Slice()
	if err != nil {
		return 0, 0, check.explain(err)
	}
	if seconds := reply[0]; seconds <= 0 || seconds >= 1<<31 {
		return 0, 0, errors.New("the clock of the gate's Redis is outside the years 2022 to 2089")
	}
	return domain.ID(reply[0]<<32 | reply[1]), idBlock, nil
}
