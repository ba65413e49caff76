package redisconn

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Masters returns each server that holds keys: all of a cluster's masters, or the one there is.
func Masters(ctx context.Context, client Client) (masters []Client, err error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return []Client{client}, nil
	}
	var mu sync.Mutex
	err = cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		masters = append(masters, node)
		return nil
	})
	return masters, err
}

// SyncsEveryWrite says whether the server has a write on disk before it answers.
func SyncsEveryWrite(ctx context.Context, node Client) (bool, error) {
	config, err := node.ConfigGet(ctx, "*append*").Result()
	return config["appendonly"] == "yes" && config["appendfsync"] == "always" && config["no-appendfsync-on-rewrite"] != "yes", err
}
