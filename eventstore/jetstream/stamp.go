package jetstream

import (
	"context"
	"errors"

	"voucherd/internal/pairing"
)

var _ pairing.Log = (*log)(nil)

// The stamp is in the stream's metadata, where no reader meets it, a purge leaves it and a backup has it.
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
