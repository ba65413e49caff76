// Command baseline serves one of the classic flash-sale designs, or the ceiling, for the benchmark
// to compare voucherd with. Each sells one voucher, and has no login, window or rate limit to pay for.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log"
	"net/http"

	_ "github.com/lib/pq"
	"github.com/redis/go-redis/v9"
)

const (
	stock = 100_000_000
	// poolSize is more than enough for transactions that all need one row.
	poolSize = 16
)

// A design reports whether the buyer got a unit.
type design func(ctx context.Context, userID string) (bool, error)

// stores says where the servers are.
type stores struct{ postgres, redis, zooKeeper string }

func main() {
	name := flag.String("design", "ceiling", "ceiling, for-update, by-version, by-stock, redis-lock, row-lock, zookeeper-lock, memory, list, pubsub, stream or stream-batches")
	listen := flag.String("listen", "127.0.0.1:8080", "where to serve")
	var at stores
	flag.StringVar(&at.postgres, "postgres", "", "the database")
	flag.StringVar(&at.redis, "redis", "", "the Redis server")
	flag.StringVar(&at.zooKeeper, "zookeeper", "", "the ZooKeeper server")
	consume := flag.Bool("consume", false, "also store the orders that are queued in Redis")
	flag.Parse()

	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusCreated) })
	if *name != "ceiling" {
		order, err := open(context.Background(), *name, at, *consume)
		if err != nil {
			log.Fatal(err)
		}
		handler = order.serve
	}
	log.Fatal(http.ListenAndServe(*listen, handler))
}

func reply(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(`{"id":"675123456789012345"}`))
}

func (order design) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost { // The benchmark asks whether we are up.
		return
	}
	switch won, err := order(context.WithoutCancel(r.Context()), r.Header.Get("X-User-ID")); {
	case err != nil:
		reply(w, http.StatusServiceUnavailable)
	case won:
		reply(w, http.StatusCreated)
	default:
		reply(w, http.StatusConflict)
	}
}

func open(ctx context.Context, name string, at stores, consume bool) (design, error) {
	db, err := sql.Open("postgres", at.postgres)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	s, err := openShop(ctx, db)
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: at.redis, PoolSize: 64})
	if consume {
		if err := startConsumer(ctx, name, client, s); err != nil {
			return nil, err
		}
	}
	switch name {
	case "for-update":
		return s.forUpdate, nil
	case "by-version":
		return s.byVersion, nil
	case "by-stock":
		return s.byStock, nil
	case "redis-lock":
		return s.under(redisLock(client)), nil
	case "row-lock":
		hold, err := rowLock(ctx, db)
		return s.under(hold), err
	case "zookeeper-lock":
		hold, err := zooKeeperLock(at.zooKeeper)
		return s.under(hold), err
	case "memory", "list", "pubsub", "stream", "stream-batches":
		return queued(ctx, name, client, s)
	}
	return nil, fmt.Errorf("there is no design %q", name)
}
