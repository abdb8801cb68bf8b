package trust

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const maxPackageName = 200

// Where Linux distributions, the BSDs and macOS keep their roots.
var systemStores = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// Defaults are the public roots that a source with useDefaultCAs adds.
type Defaults struct {
	certificates pool
	version      string
	// unavailable says why there are none.
	unavailable error
}

// LoadDefaults reads a JSON package or a PEM file, or without one the system's store.
// A store that is missing or damaged is no error here, because only the Bundles that use it need it.
func LoadDefaults(packageFile string) (*Defaults, error) {
	if packageFile != "" {
		defaults, err := loadFile(packageFile, "file")
		if err != nil {
			return nil, fmt.Errorf("cannot use the default CA package: %w", err)
		}
		return defaults, nil
	}
	paths := systemStores
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		paths = []string{path}
	}
	for _, path := range paths {
		defaults, err := loadFile(path, "system")
		if err == nil {
			return defaults, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return &Defaults{unavailable: err}, nil
		}
	}
	return &Defaults{unavailable: fmt.Errorf("there is no file at %s", strings.Join(paths, " or "))}, nil
}

// Version names the roots, and changes when they do. It is empty if there are none.
func (d *Defaults) Version() string { return d.version }

// currentDefaults reads the roots for a build. A failure is transient, because the file is the worker's own,
// and nothing that the trigger watches need change when it is fixed.
func currentDefaults(packageFile string) (*Defaults, error) {
	defaults, err := LoadDefaults(packageFile)
	if err == nil {
		err = defaults.unavailable
	}
	if err != nil {
		return nil, step.Transient("DefaultCAsUnavailable", "useDefaultCAs is set, but the worker has no public roots "+
			"(%v): fix that file, install the system's CA certificates, or set --default-package-location", err)
	}
	return defaults, nil
}

func loadFile(path, name string) (*Defaults, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxInput+1))
	if err != nil {
		return nil, err
	}
	defaults, err := parseDefaults(content, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return defaults, nil
}

func parseDefaults(content []byte, name string) (*Defaults, error) {
	if len(content) > maxInput {
		return nil, fmt.Errorf("it is larger than %d MiB", maxInput>>20)
	}
	if decoded, err := text.Decode(content); err == nil && strings.HasPrefix(text.Trim(decoded), "{") {
		var packaged struct{ Name, Version, Bundle string }
		if err := json.Unmarshal([]byte(decoded), &packaged); err != nil {
			return nil, fmt.Errorf("it is not a JSON package: %w", err)
		}
		if packaged.Name == "" || packaged.Version == "" || packaged.Bundle == "" {
			return nil, errors.New("a JSON package needs name, version and bundle")
		}
		name, content = text.Line(packaged.Name+"-"+packaged.Version, maxPackageName), []byte(packaged.Bundle)
	}
	certificates, err := read(content)
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	roots := poolOf(certificates)
	return &Defaults{certificates: roots, version: name + "-" + digest(roots.pem())[:16]}, nil
}
