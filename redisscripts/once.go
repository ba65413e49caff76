package redisscripts

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// sendingOnce returns the client for a script whose caller must learn of every lost reply.
//
// A cluster client sends a command again when its connection breaks, whatever its MaxRetries. The
// second could then be refused, and the first arrive later and take effect.
func sendingOnce(client redis.UniversalClient) redis.Scripter {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return onceScripter{cluster}
	}
	return client
}

type onceScripter struct{ *redis.ClusterClient }

func (s onceScripter) Eval(ctx context.Context, source string, keys []string, args ...any) *redis.Cmd {
	return s.send(ctx, "eval", source, keys, args)
}

func (s onceScripter) EvalSha(ctx context.Context, digest string, keys []string, args ...any) *redis.Cmd {
	return s.send(ctx, "evalsha", digest, keys, args)
}

// send takes the script's arguments as one []string, as runRound gives them.
func (s onceScripter) send(ctx context.Context, name, script string, keys []string, args []any) *redis.Cmd {
	texts, _ := args[0].([]string)
	words := append(make([]any, 0, 3+len(keys)+len(texts)), name, script, len(keys))
	for _, list := range [][]string{keys, texts} {
		for _, text := range list {
			words = append(words, text)
		}
	}
	cmd := redis.NewCmd(ctx, words...)
	cmd.SetFirstKeyPos(3)
	cmd.SetErr(s.Process(ctx, unrepeatable{cmd}))
	return cmd
}

// unrepeatable is a command that the client does not retry. It still follows a redirection, since a redirected
// command has not run.
type unrepeatable struct{ *redis.Cmd }

func (unrepeatable) NoRetry() bool { return true }
