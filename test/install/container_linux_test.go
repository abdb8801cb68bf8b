package install

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	// assignedUser is in no image. OpenShift gives a pod such a user, and the group 0.
	assignedUser = 1000660000
	// containerVariable makes the test binary a container runtime.
	containerVariable = "PAWL_TEST_CONTAINER"
)

// container is a program that sees only an image and its mounts, and has no privileges. It shares the host's network.
type container struct {
	Root, Dir string
	Args, Env []string
	Mounts    []bindMount
}

type bindMount struct {
	Source, Target string
	ReadOnly       bool
}

func init() {
	spec, isRuntime := os.LookupEnv(containerVariable)
	if !isRuntime {
		return
	}
	var c container
	err := json.Unmarshal([]byte(spec), &c)
	if err == nil {
		err = c.enter()
	}
	fmt.Fprintln(os.Stderr, "cannot start the container:", err)
	os.Exit(1)
}

// command returns a command that runs the container in new namespaces, as their process 1. It ends with SIGTERM.
func (c container) command(ctx context.Context, t *testing.T) *exec.Cmd {
	spec, err := json.Marshal(c)
	require.NoError(t, err)
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Env = []string{containerVariable + "=" + string(spec)}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: assignedUser, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT},
	}
	return cmd
}

// enter turns this process into the container's program. It returns only if it fails.
func (c container) enter() error {
	runtime.LockOSThread() // Capabilities belong to a thread.
	if err := c.mountAll(); err != nil {
		return err
	}
	if err := errors.Join(unix.Chroot(c.Root), os.Chdir(c.Dir)); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	err := errors.Join(
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0))
	os.Clearenv()
	for _, variable := range c.Env {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	program, notFound := exec.LookPath(c.Args[0])
	if err = errors.Join(err, notFound); err != nil {
		return err
	}
	return unix.Exec(program, c.Args, os.Environ())
}

func (c container) mountAll() error {
	mounts := append([]bindMount{{Source: c.Root, Target: "/", ReadOnly: true}}, c.Mounts...)
	for _, mount := range append(mounts, bindMount{Target: "/proc"}) {
		if err := os.MkdirAll(filepath.Join(c.Root, mount.Target), 0o700); err != nil {
			return err
		}
	}
	for _, mount := range mounts {
		target := filepath.Join(c.Root, mount.Target)
		err := unix.Mount(mount.Source, target, "", unix.MS_BIND, "")
		if err == nil && mount.ReadOnly {
			err = unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", mount.Target, err)
		}
	}
	if err := unix.Mount("proc", filepath.Join(c.Root, "proc"), "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return nil
}

// unpackImage returns the root folder and the settings of the only image in an OCI archive.
func unpackImage(t *testing.T, archive string) (string, v1.Config) {
	folder := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", folder).Run())
	index, err := layout.ImageIndexFromPath(folder)
	require.NoError(t, err)
	for {
		entries, err := partial.Manifests(index)
		require.NoError(t, err)
		require.Len(t, entries, 1)
		if image, isImage := entries[0].(v1.Image); isImage {
			settings, err := image.ConfigFile()
			require.NoError(t, err)
			return unpackFiles(t, tar.NewReader(mutate.Extract(image))), settings.Config
		}
		index = entries[0].(v1.ImageIndex)
	}
}

// unpackFiles gives the files' owner what the image lets others read and run. Without root, the container's user can
// be mapped only to that owner.
func unpackFiles(t *testing.T, files *tar.Reader) string {
	root := t.TempDir()
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		require.NoError(t, err)
		path, mode := filepath.Join(root, header.Name), fs.FileMode(header.Mode&0o005<<6|0o200)
		if header.Typeflag == tar.TypeDir {
			require.NoError(t, os.Mkdir(path, mode))
			continue
		}
		content, err := io.ReadAll(files)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, content, mode))
	}
}
