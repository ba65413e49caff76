package devstack

import (
	"context"
	"strconv"
	"syscall"
)

const natsConfigFile = "nats.conf"

// StartNATSProcess runs program, a nats-server binary, from deploy/nats.conf.
// A cluster's member answers before the cluster has elected its leaders.
func StartNATSProcess(ctx context.Context, program string, config Config) (*Server, error) {
	if err := config.writeFile(natsConfigFile); err != nil {
		return nil, err
	}
	addr := loopbackAddr(config.Port)
	server := &Server{
		name:    "NATS",
		url:     "nats://" + addr,
		port:    config.Port,
		dir:     config.Dir,
		program: program,
		args: append([]string{
			"--config", natsConfigFile, "--store_dir", ".", "--addr", loopback, "--port", strconv.Itoa(config.Port),
		}, config.Args...),
		stopSignal:   syscall.SIGINT,
		orphanSignal: syscall.SIGKILL,
		probe: func(ctx context.Context) error {
			return expectLine(ctx, addr, "", "INFO ")
		},
	}
	return server.startNew(ctx)
}
