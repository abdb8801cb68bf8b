//go:build !linux

package stack

import "syscall"

// DieWithParent does nothing, because only Linux can tie a process to its parent.
func DieWithParent(*syscall.SysProcAttr) {}

func appearAsNobody(*syscall.SysProcAttr) {}
