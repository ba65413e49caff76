//go:build !linux

package devstack

import "syscall"

// There is no parent-death signal here: killLeftover deals with orphans.
func childAttributes(account *syscall.Credential, _ syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Credential: account}
}
