package devstack

import (
	"context"
	"strconv"
	"syscall"

	"github.com/alicebob/miniredis/v2"
)

// StartRedis runs redis-server as a gate, from deploy/redis.conf. It saves
// nothing by itself, but restarts from a snapshot that SAVE left.
func StartRedis(ctx context.Context, config Config) (*Server, error) {
	return startRedis(ctx, "the gate's Redis", "redis.conf", config)
}

// StartLogRedis runs redis-server as a log, from deploy/log-redis.conf.
func StartLogRedis(ctx context.Context, config Config) (*Server, error) {
	return startRedis(ctx, "the log's Redis", "log-redis.conf", config)
}

// StartMiniredis runs an in-process stand-in for the gate's Redis, whose TTLs
// follow the real clock. Port 0 takes any free one.
func StartMiniredis(port int) (*miniredis.Miniredis, error) {
	server := miniredis.NewMiniRedis()
	server.ClockTTL(true)
	if err := server.StartAddr(loopbackAddr(port)); err != nil {
		return nil, err
	}
	return server, nil
}

func findRedis() (string, error) {
	// Fedora's redis package is Valkey, which may come without the old name.
	if path := firstProgram("redis-server", "valkey-server"); path != "" {
		return path, nil
	}
	return "", notInstalled("redis-server", redisPackages)
}

func startRedis(ctx context.Context, name, configFile string, config Config) (*Server, error) {
	program, err := findRedis()
	if err != nil {
		return nil, err
	}
	if err := config.writeFile(configFile); err != nil {
		return nil, err
	}
	addr := loopbackAddr(config.Port)
	server := &Server{
		name:    name,
		url:     "redis://" + addr,
		port:    config.Port,
		dir:     config.Dir,
		program: program,
		// Redis keeps its data in the working directory, so no path needs quoting.
		args:         append([]string{configFile, "--bind", loopback, "--port", strconv.Itoa(config.Port)}, config.Args...),
		stopSignal:   syscall.SIGTERM,
		orphanSignal: syscall.SIGKILL,
		probe: func(ctx context.Context) error {
			return expectLine(ctx, addr, "PING\r\n", "+PONG", "-NOAUTH")
		},
	}
	return server.startNew(ctx)
}
