package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test binary that times out from leaving instances behind.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
