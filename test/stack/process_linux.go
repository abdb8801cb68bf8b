package stack

import "syscall"

// DieWithParent keeps a test that times out or panics from leaving servers behind.
func DieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// appearAsNobody gives root another name in a user namespace. A real change of user could not read a checkout in root's home.
func appearAsNobody(attributes *syscall.SysProcAttr) {
	const nobody = 65534
	attributes.Cloneflags = syscall.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: nobody, HostID: syscall.Getegid(), Size: 1}}
}
