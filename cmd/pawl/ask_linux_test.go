package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onTerminal returns globals that read from a terminal, on which something has been typed.
func onTerminal(t *testing.T, typed string) (*globals, *strings.Builder) {
	open := func(name string) *os.File {
		file, err := os.OpenFile(name, os.O_RDWR|syscall.O_NOCTTY, 0)
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	keyboard := open("/dev/ptmx")
	var number uint32 // It unlocks as 0, and then gets the terminal's number.
	for _, request := range []uintptr{syscall.TIOCSPTLCK, syscall.TIOCGPTN} {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), request, uintptr(unsafe.Pointer(&number)))
		require.Zero(t, errno)
	}
	var shown strings.Builder
	g := &globals{stdin: open(fmt.Sprint("/dev/pts/", number)), stderr: &shown}
	_, err := keyboard.WriteString(typed)
	require.NoError(t, err)
	return g, &shown
}

func TestOnlyYesIsYes(t *testing.T) {
	const endOfInput = "\x04"
	for typed, isYes := range map[string]bool{"y\n": true, "YES\t\n": true, "\n": false, "n\n": false, "yep\n": false, "\ny\n": false, endOfInput: false} {
		g, shown := onTerminal(t, typed)
		if err := g.ask(t.Context(), "Go?", "--yes"); isYes {
			assert.NoError(t, err, typed)
		} else {
			assert.Equal(t, exitNo, exitCodeOf(err), typed)
		}
		assert.Equal(t, "Go? [y/N] ", shown.String())
	}
}

func TestAQuestionCanBeInterrupted(t *testing.T) {
	g, _ := onTerminal(t, "y")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.ErrorIs(t, g.ask(ctx, "Go?", "--yes"), context.Canceled)
}
