package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/redis/go-redis/v9"

	"voucherd/internal/lock"
)

// lockName is the one lock of every design here: it guards the voucher, not a buyer.
const lockName = "voucher"

// A locker runs work while it holds the voucher's lock.
type locker func(ctx context.Context, work func() error) error

func (s *shop) under(hold locker) design {
	return func(ctx context.Context, userID string) (won bool, err error) {
		err = hold(ctx, func() (err error) {
			won, err = s.byStock(ctx, userID)
			return err
		})
		return won, err
	}
}

// oneWaiter lets only the first waiter of this process ask for the lock, much as the Redis lock wakes
// only one. A thousand would crowd out the holder's own calls.
func oneWaiter(hold locker) locker {
	first := make(chan struct{}, 1)
	return func(ctx context.Context, work func() error) error {
		first <- struct{}{}
		defer func() { <-first }()
		return hold(ctx, work)
	}
}

func redisLock(client *redis.Client) locker {
	locks := lock.New([]redis.UniversalClient{client}, lock.Options{})
	return func(ctx context.Context, work func() error) error {
		return locks.Do(ctx, lockName, func(context.Context) error { return work() })
	}
}

// rowLock is held by whoever has inserted the row. Its lease, as long as the Redis lock's, frees
// the lock of a holder that has died.
func rowLock(ctx context.Context, db *sql.DB) (locker, error) {
	const pollEvery = 5 * time.Millisecond
	_, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS locks (name text PRIMARY KEY, holder text NOT NULL, expires_at timestamptz NOT NULL)`)
	if err != nil {
		return nil, err
	}
	//nolint:sqlclosecheck // It lives as long as the program.
	acquire, err := db.PrepareContext(ctx, `
		INSERT INTO locks VALUES ($1, $2, now() + interval '2 seconds')
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at WHERE locks.expires_at < now()`)
	if err != nil {
		return nil, err
	}
	//nolint:sqlclosecheck // It lives as long as the program.
	release, err := db.PrepareContext(ctx, `DELETE FROM locks WHERE name = $1 AND holder = $2`)
	if err != nil {
		return nil, err
	}
	return oneWaiter(func(ctx context.Context, work func() error) error {
		holder := rand.Text()
		for {
			result, err := acquire.ExecContext(ctx, lockName, holder)
			if err != nil {
				return err
			}
			if taken, _ := result.RowsAffected(); taken == 1 {
				break
			}
			time.Sleep(pollEvery)
		}
		workErr := work()
		_, err := release.ExecContext(ctx, lockName, holder)
		return errors.Join(workErr, err)
	}), nil
}

// zooKeeperLock is ZooKeeper's own recipe: the lowest of the ephemeral, sequential nodes holds the lock.
func zooKeeperLock(address string) (locker, error) {
	const sessionTimeout = 4 * time.Second // The shortest that a server grants by default.
	conn, _, err := zk.Connect([]string{address}, sessionTimeout)
	if err != nil {
		return nil, err
	}
	// Connect does not wait for a session.
	if _, _, err := conn.Exists("/"); err != nil {
		return nil, err
	}
	return oneWaiter(func(_ context.Context, work func() error) error {
		node := zk.NewLock(conn, "/"+lockName, zk.WorldACL(zk.PermAll))
		if err := node.Lock(); err != nil {
			return err
		}
		workErr := work()
		return errors.Join(workErr, node.Unlock())
	}), nil
}
