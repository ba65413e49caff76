package devstack

import "syscall"

func childAttributes(account *syscall.Credential, orphanSignal syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Credential: account, Pdeathsig: orphanSignal}
}
