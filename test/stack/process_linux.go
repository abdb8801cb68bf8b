package stack

import "syscall"

// dieWithParent keeps a test that times out or panics from leaving servers behind.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
