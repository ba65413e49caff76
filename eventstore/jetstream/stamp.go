package jetstream

import (
	"context"
	"errors"

	"voucherd/internal/pairing"
)

var _ pairing.Log = (*log)(nil)

// The stamp is kept in the stream's metadata: readers never see it, a purge keeps it, and a backup includes it.
const stampKey = "voucherd.stamp"

func (l *log) Stamp(ctx context.Context) ([]byte, error) {
	info, err := l.info(ctx)
	if err != nil {
		return nil, err
	}
	return []byte(info.Config.Metadata[stampKey]), nil
}

func (l *log) SetStamp(ctx context.Context, identity string, stamp []byte) error {
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	if identityOf(info) != identity {
		return errors.New("the log has been replaced")
	}
	return l.setMetadata(ctx, info.Config, stampKey, string(stamp))
}
