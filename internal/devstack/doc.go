// Package devstack starts real NATS, Redis and Postgres servers on loopback,
// for `voucherd dev` and for tests.
//
// A Stack starts a child process again when it ends. A Server on its own stays
// down, so that a test can hold an outage for as long as it needs.
//
// A child process runs in its own process group, so a terminal's Ctrl-C reaches
// only the parent, which stops the servers once it has drained. When the parent
// is killed, Linux ends the children with it; elsewhere they live on until the
// next start in the same folder ends them.
package devstack
