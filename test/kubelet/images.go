package kubelet

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

//go:embed sitecustomize.py
var pythonGuard []byte

// image is what stands for a container image, whatever its tag.
type image struct {
	entrypoint []string
	// programs maps a program in the image to the command that runs it here. The first word is relative to .local.
	programs map[string][]string
}

var images = map[string]image{
	"matrixdotorg/synapse": {
		entrypoint: []string{"/start.py"},
		programs: map[string][]string{
			"/start.py run": {"programs/synapse/bin/python", "-m", "synapse.app.homeserver"},
			"python":        {"programs/synapse/bin/python"},
		},
	},
	"hif1/heisenbridge": {
		entrypoint: []string{"python", "-m", "heisenbridge", "-l", "0.0.0.0"},
		programs:   map[string][]string{"python": {"programs/heisenbridge/bin/python"}},
	},
	"dock.mau.dev/mautrix/signal": {
		entrypoint: []string{"/docker-run.sh"},
		programs:   map[string][]string{"/usr/bin/mautrix-signal": {"bin/fake-mautrix-signal"}},
	},
}

func imageOf(container corev1.Container) (image, bool) {
	repository, _, _ := strings.Cut(container.Image, ":")
	found, known := images[repository]
	return found, known
}

// command returns the container's command line as it is run here.
func (i image) command(container corev1.Container, local string, mapped func(string) string) ([]string, error) {
	line := slices.Concat(i.entrypoint, container.Args)
	if len(container.Command) > 0 {
		line = slices.Concat(container.Command, container.Args)
	}
	for n := 1; n < len(line); n++ {
		line[n] = mapped(strings.ReplaceAll(line[n], "$$", "$"))
	}
	// A launcher is given the image's entrypoint among its arguments.
	if n := slices.Index(line, i.entrypoint[0]); n > 0 {
		launched, err := i.here(line[n:], local)
		if err != nil {
			return nil, err
		}
		line = slices.Concat(line[:n], launched)
	}
	return i.here(line, local)
}

func (i image) here(line []string, local string) ([]string, error) {
	for program, here := range i.programs {
		if words := strings.Fields(program); len(line) >= len(words) && slices.Equal(line[:len(words)], words) {
			return slices.Concat([]string{filepath.Join(local, here[0])}, here[1:], line[len(words):]), nil
		}
	}
	return nil, errors.New("the stand-in cannot run " + line[0] + " with these arguments in this image")
}

func (n *node) pythonPath() string { return filepath.Join(n.Data, "python") }

func (n *node) writePythonGuard() error {
	return errors.Join(os.MkdirAll(n.pythonPath(), 0o700),
		os.WriteFile(filepath.Join(n.pythonPath(), "sitecustomize.py"), pythonGuard, 0o600))
}
