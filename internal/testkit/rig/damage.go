package rig

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"voucherd/internal/devstack"
)

// RemoveMessage is `nats stream rmm` or XDEL.
func (d *Deployment) RemoveMessage(position string) {
	d.T.Helper()
	ctx := d.T.Context()
	if d.Broker == RedisStreams {
		Check(d.T, d.Redis(d.LogURL).XDel(ctx, "{voucherd}:events", position).Err())
		return
	}
	stream, err := d.JetStream().Stream(ctx, "VOUCHERS")
	Check(d.T, err)
	sequence, err := strconv.ParseUint(position, 10, 64)
	Check(d.T, err)
	Check(d.T, stream.DeleteMsg(ctx, sequence))
}

// BackUpLogFolder copies the data folder of the log's server, and returns what puts that copy back.
// Both stop the server meanwhile.
func (d *Deployment) BackUpLogFolder() (restore func()) {
	d.T.Helper()
	saved := d.T.TempDir()
	d.whileLogIsDown(func() { Check(d.T, os.CopyFS(saved, os.DirFS(d.Log.Dir()))) })
	return func() {
		d.whileLogIsDown(func() {
			Check(d.T, os.RemoveAll(d.Log.Dir()))
			Check(d.T, os.CopyFS(d.Log.Dir(), os.DirFS(saved)))
		})
	}
}

func (d *Deployment) whileLogIsDown(work func()) {
	Check(d.T, d.Log.Stop())
	work()
	Check(d.T, d.Log.Start(d.T.Context()))
}

// EmptyDisk leaves a server that is not running with nothing but its configuration.
func EmptyDisk(server *devstack.Server) error {
	entries, err := os.ReadDir(server.Dir())
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".conf" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(server.Dir(), entry.Name())))
		}
	}
	return err
}
