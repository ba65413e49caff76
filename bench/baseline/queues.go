package main

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed precheck.lua
var precheckSource string

const (
	queueKey = "queue"
	// memoryQueue is long enough never to hold a buyer up in one run.
	memoryQueue = 1 << 21
	retryAfter  = 100 * time.Millisecond
	// largestBatch is more than gathers during one commit.
	largestBatch = 5000
)

// queued has the designs in which Lua decides, and one consumer stores the orders.
func queued(ctx context.Context, kind string, client *redis.Client, s *shop) (design, error) {
	if err := client.SetNX(ctx, "stock", stock, 0).Err(); err != nil {
		return nil, err
	}
	var inMemory chan string
	if kind == "memory" {
		inMemory = make(chan string, memoryQueue)
		go func() {
			for userID := range inMemory {
				s.store(ctx, userID)
			}
		}()
	}
	queue := strings.TrimSuffix(kind, "-batches") // Only the consumer makes batches.
	precheck := redis.NewScript(precheckSource)
	return func(ctx context.Context, userID string) (bool, error) {
		won, err := precheck.Run(ctx, client, []string{"stock", "buyers", queueKey}, userID, queue).Bool()
		if won && inMemory != nil {
			inMemory <- userID
		}
		return won, err
	}, nil
}

// startConsumer empties a queue in Redis. It belongs in a process of its own: among a thousand
// handlers, a goroutine that makes one call after another hardly gets a turn.
func startConsumer(ctx context.Context, kind string, client *redis.Client, s *shop) error {
	store := func(userID string) { s.store(ctx, userID) }
	switch kind {
	case "list":
		go keepTrying(func() error { return consumeList(ctx, client, store) })
	case "stream":
		storeOne := func(ctx context.Context, userIDs []string) error {
			_, err := s.byStock(ctx, userIDs[0])
			return err
		}
		go keepTrying(func() error { return consumeStream(ctx, client, 1, storeOne) })
	case "stream-batches":
		go keepTrying(func() error { return consumeStream(ctx, client, largestBatch, s.addBatch) })
	case "pubsub":
		subscription := client.Subscribe(ctx, queueKey)
		if _, err := subscription.Receive(ctx); err != nil {
			return err
		}
		go func() {
			for message := range subscription.Channel(redis.WithChannelSize(memoryQueue)) {
				store(message.Payload)
			}
		}()
	default:
		return fmt.Errorf("the design %q has no consumer of its own", kind)
	}
	return nil
}

func (s *shop) store(ctx context.Context, userID string) {
	keepTrying(func() error {
		_, err := s.byStock(ctx, userID)
		return err
	})
}

func keepTrying(work func() error) {
	for work() != nil {
		time.Sleep(retryAfter)
	}
}

func consumeList(ctx context.Context, client *redis.Client, store func(string)) error {
	for {
		popped, err := client.BRPop(ctx, 0, queueKey).Result()
		if err != nil {
			return err
		}
		store(popped[1])
	}
}

// consumeStream stores up to count orders at once, and acknowledges them after the commit. It begins
// with what a crash or an error has left pending.
func consumeStream(ctx context.Context, client *redis.Client, count int64, store func(context.Context, []string) error) error {
	_ = client.XGroupCreateMkStream(ctx, queueKey, "group", "0") // It may exist.
	for from := "0"; ; {
		streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "group", Consumer: "one", Streams: []string{queueKey, from}, Count: count}).Result()
		if err != nil {
			return err
		}
		if len(streams[0].Messages) == 0 {
			from = ">"
			continue
		}
		var entryIDs, userIDs []string
		for _, message := range streams[0].Messages {
			userID, _ := message.Values["user"].(string)
			entryIDs = append(entryIDs, message.ID)
			userIDs = append(userIDs, userID)
		}
		if err := store(ctx, userIDs); err != nil {
			return err
		}
		if err := client.XAck(ctx, queueKey, "group", entryIDs...).Err(); err != nil {
			return err
		}
	}
}
