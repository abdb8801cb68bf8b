//go:build !linux

package stack

import "syscall"

// dieWithParent does nothing, because only Linux can tie a process to its parent.
func dieWithParent(*syscall.SysProcAttr) {}
