package rig

import (
	"path/filepath"

	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/eventstore/redisstream"
)

// RemoveLog leaves the log's server as it is after the loss of its disk.
func (d *Deployment) RemoveLog() {
	d.T.Helper()
	if d.Broker == RedisStreams {
		Check(d.T, d.Redis(d.LogURL).FlushAll(d.T.Context()).Err())
		return
	}
	Check(d.T, d.JetStream().DeleteStream(d.T.Context(), "VOUCHERS"))
}

// PurgeLog removes every message, and leaves the log its identity.
func (d *Deployment) PurgeLog() {
	d.T.Helper()
	ctx := d.T.Context()
	if d.Broker == RedisStreams {
		Check(d.T, d.Redis(d.LogURL).Del(ctx, "{voucherd}:events").Err())
		return
	}
	stream, err := d.JetStream().Stream(ctx, "VOUCHERS")
	Check(d.T, err)
	Check(d.T, stream.Purge(ctx))
}

// MakeEmptyLog makes a log without a stamp, as the last release does when it finds none.
func (d *Deployment) MakeEmptyLog() {
	d.T.Helper()
	var log eventstore.Log
	var err error
	if d.Broker == RedisStreams {
		log, err = redisstream.Open(d.T.Context(), redisstream.Options{URL: d.LogURL, Create: true})
	} else {
		log, err = jetstream.Open(d.T.Context(), jetstream.Options{URL: d.LogURL, Create: true})
	}
	Check(d.T, err)
	Check(d.T, log.Close())
}

// WantNoLog ends the test if the log's server holds a log.
func (d *Deployment) WantNoLog() {
	d.T.Helper()
	if log, err := d.OpenLog(); err == nil {
		_ = log.Close()
		d.T.Fatal("there is a log")
	}
}

// ExportLog returns the path of a new export.
func (d *Deployment) ExportLog(flags ...string) string {
	d.T.Helper()
	path := filepath.Join(d.T.TempDir(), "export.jsonl")
	d.MustRun(0, append([]string{"log", "export", path}, flags...)...)
	return path
}
