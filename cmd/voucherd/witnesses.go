package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"voucherd/domain"
	"voucherd/internal/logfile"
	"voucherd/internal/redisconn"
	"voucherd/internal/reload"
	"voucherd/projector"
	"voucherd/redisscripts"
)

const (
	// witnessPatience is how long a witness has for its first answer, and witnessTimeout for all its marks.
	witnessPatience = 3 * time.Second
	witnessTimeout  = time.Minute
)

type marksByVoucher = map[string]domain.Mark

// witness is a store that may have seen more than the log holds.
type witness struct {
	name, flag, address string
	// read calls answered as soon as the store has shown that it is up.
	read func(ctx context.Context, address string, answered func()) (marksByVoucher, error)

	marks marksByVoucher
	err   error
}

// readWitnesses collects the marks of the gate, Postgres and the notes of halts. A witness that cannot be
// read is only a warning, since a backup is most needed when stores are down.
func (f *storeFlags) readWitnesses(ctx context.Context, halts reload.HaltBook) logfile.Witnessed {
	witnesses := []*witness{
		{name: "the gate", flag: "--redis", address: f.Redis, read: readGateMarks},
		{name: "Postgres", flag: "--postgres", address: f.Postgres, read: readPostgresMarks},
	}
	var asking sync.WaitGroup
	for _, w := range witnesses {
		asking.Go(func() { w.marks, w.err = w.ask(ctx) })
	}
	asking.Wait()
	witnessed := logfile.Witnessed{}
	for _, w := range witnesses {
		if w.err != nil {
			warnOfWitness(ctx, unreachable(w.name, w.flag, w.address, w.err))
		}
		if w.address == defaultRedis || w.address == defaultPostgres {
			w.name += " at the default of " + w.flag // It may be another deployment's.
		}
		for id, mark := range w.marks {
			witnessed.Add(w.name, id, mark)
		}
	}
	if err := readHaltMarks(ctx, halts, witnessed); err != nil {
		warnOfWitness(ctx, fmt.Errorf("cannot read the notes of halts: %w", err))
	}
	return witnessed
}

func warnOfWitness(ctx context.Context, cause error) {
	if ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "warning: %s; a log that has lost events may pass for whole\n", hidePasswords(cause.Error()))
	}
}

// ask reads the witness's marks in a goroutine, and abandons that when the time is up. The Redis driver
// heeds a context's deadline but not its cancellation, so it would keep waiting for a frozen server.
func (w *witness) ask(ctx context.Context) (marksByVoucher, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(witnessPatience, func() { cancel(errors.New("no answer in time")) })
	defer timer.Stop()
	var marks marksByVoucher
	done := make(chan error, 1)
	go func() {
		var err error
		marks, err = w.read(ctx, w.address, func() { timer.Reset(witnessTimeout) })
		done <- err
	}()
	select {
	case err := <-done:
		return marks, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func readGateMarks(ctx context.Context, address string, answered func()) (marksByVoucher, error) {
	client, err := redisconn.Open(address)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, err
	}
	answered()
	return redisscripts.NewGate(client).Marks(ctx)
}

func readPostgresMarks(ctx context.Context, address string, answered func()) (marksByVoucher, error) {
	store, err := projector.Open(address)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	if err := store.Ping(ctx); err != nil {
		return nil, err
	}
	answered()
	return store.Marks(ctx)
}

func readHaltMarks(ctx context.Context, book reload.HaltBook, witnessed logfile.Witnessed) error {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	ids, err := book.HaltNoteIDs(ctx)
	if err != nil {
		return err
	}
	var malformed []error
	for _, id := range ids {
		note, err := book.HaltNote(ctx, id)
		if err != nil {
			return err
		}
		halt, err := reload.ParseHalt(note)
		if err != nil {
			malformed = append(malformed, fmt.Errorf("that of voucher %s is malformed", id))
		}
		for _, mark := range halt.Marks {
			witnessed.Add("the note of its halt", id, mark)
		}
	}
	return errors.Join(malformed...)
}
