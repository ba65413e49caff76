package jetstream

import (
	"context"
	"errors"
	"maps"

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
	status, err := l.Status(ctx)
	if err != nil {
		return err
	}
	if status.Identity != identity {
		return errors.New("the log has been replaced")
	}
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	config.Metadata[stampKey] = string(stamp)
	_, err = l.js.UpdateStream(ctx, config)
	return err
}
