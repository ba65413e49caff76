package main

import (
	"context"
	_ "embed"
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
)

// queued has the designs in which Lua decides, and one consumer stores the orders one by one.
func queued(ctx context.Context, kind string, client *redis.Client, s *shop) (design, error) {
	if err := client.SetNX(ctx, "stock", stock, 0).Err(); err != nil {
		return nil, err
	}
	store := func(userID string) {
		for _, err := s.byStock(ctx, userID); err != nil; _, err = s.byStock(ctx, userID) {
			time.Sleep(retryAfter)
		}
	}
	// A consumer that waited in the handlers' pool would hardly get a turn.
	consumer := redis.NewClient(&redis.Options{Addr: client.Options().Addr})
	inMemory := make(chan string, memoryQueue)
	switch kind {
	case "memory":
		go func() {
			for userID := range inMemory {
				store(userID)
			}
		}()
	case "list":
		go keepTrying(func() error { return consumeList(ctx, consumer, store) })
	case "stream":
		go keepTrying(func() error { return consumeStream(ctx, consumer, store) })
	case "pubsub":
		subscription := consumer.Subscribe(ctx, queueKey)
		if _, err := subscription.Receive(ctx); err != nil {
			return nil, err
		}
		go func() {
			for message := range subscription.Channel(redis.WithChannelSize(memoryQueue)) {
				store(message.Payload)
			}
		}()
	}

	precheck := redis.NewScript(precheckSource)
	return func(ctx context.Context, userID string) (bool, error) {
		won, err := precheck.Run(ctx, client, []string{"stock", "buyers", queueKey}, userID, kind).Bool()
		if won && kind == "memory" {
			inMemory <- userID
		}
		return won, err
	}, nil
}

func keepTrying(consume func() error) {
	for consume() != nil {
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

// consumeStream acknowledges after storing, and begins with what a crash has left pending.
func consumeStream(ctx context.Context, client *redis.Client, store func(string)) error {
	_ = client.XGroupCreateMkStream(ctx, queueKey, "group", "0") // It may exist.
	for from := "0"; ; {
		streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "group", Consumer: "one", Streams: []string{queueKey, from}, Count: 1}).Result()
		if err != nil {
			return err
		}
		if len(streams[0].Messages) == 0 {
			from = ">"
			continue
		}
		message := streams[0].Messages[0]
		userID, _ := message.Values["user"].(string)
		store(userID)
		if err := client.XAck(ctx, queueKey, "group", message.ID).Err(); err != nil {
			return err
		}
	}
}
