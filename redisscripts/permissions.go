package redisscripts

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// scratchKey is named like a part of a gate. No voucher can have its id.
const scratchKey = keyPrefix + "permission check}:scratch"

// neededCommands has a harmless use of each command that the gate and its locks send, in a script or
// not. KEY is scratchKey. The first makes that a string, so that most others fail on its type.
var neededCommands = []string{
	"SET KEY x PX 5000", "GET KEY", "EXISTS KEY", "PTTL KEY", "RENAME KEY KEY", "PERSIST KEY", "PEXPIRE KEY 5000",
	"HGET KEY f", "HMGET KEY f", "HGETALL KEY", "HEXISTS KEY f", "HLEN KEY", "HSTRLEN KEY f", "HSCAN KEY 0",
	"HSET KEY f 1", "HINCRBY KEY f 1", "HDEL KEY f",
	"RPUSH KEY x", "LLEN KEY", "LINDEX KEY 0", "LRANGE KEY 0 0", "LTRIM KEY 1 0",
	"ZADD KEY 0 x", "ZRANGE KEY 0 0", "ZREMRANGEBYSCORE KEY 0 0",
	"ZCARD KEY", "ZCOUNT KEY 0 0", "ZSCORE KEY x", "ZMSCORE KEY x", "ZRANK KEY x", "ZREM KEY x", "ZSCAN KEY 0",
	"EVAL return 1 KEY", "EVALSHA 0000000000000000000000000000000000000000 1 KEY", "TIME", "SCAN 0 COUNT 1",
	"DEL KEY", "UNLINK KEY",
}

// DeniedCommands tries each command that a gate needs, and names those that an ACL forbids.
func (g *Gate) DeniedCommands(ctx context.Context) ([]string, error) {
	var denied []string
	for _, command := range neededCommands {
		words := strings.Fields(command)
		args := make([]any, len(words))
		for i, word := range words {
			args[i] = strings.Replace(word, "KEY", scratchKey, 1)
		}
		err := g.client.Do(ctx, args...).Err()
		_, answered := errors.AsType[redis.Error](err)
		switch {
		case redis.HasErrorPrefix(err, "NOPERM"), redis.HasErrorPrefix(err, "unknown command"):
			denied = append(denied, words[0])
		case err != nil && !answered:
			return nil, err
		}
	}
	return denied, nil
}
