// Package devstack starts real NATS, Redis and Postgres servers on loopback,
// for `voucherd dev` and for tests.
//
// A child process runs in its own process group, so a terminal's Ctrl-C reaches
// only the parent, which stops the servers once it has drained. When the parent
// is killed, Linux ends the children with it; elsewhere they live on until the
// next start in the same folder ends them.
package devstack
