package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// imageError is something wrong with an image itself.
type imageError struct{ reason, message string }

func (f *imageError) Error() string { return f.message }

func invalid(format string, args ...any) error {
	return &imageError{"InvalidImage", fmt.Sprintf(format, args...)}
}

func tooLarge(what string, limit any) error {
	return &imageError{"ImageTooLarge", fmt.Sprintf("%s the limit of %v. Publish a smaller image", what, limit)}
}

// size is a limit in bytes, as a message gives it.
type size int64

func (s size) String() string {
	if s >= 1<<30 {
		return fmt.Sprintf("%d GiB", s>>30)
	}
	return fmt.Sprintf("%d MiB", s>>20)
}

// quoted makes a name from an image fit for a message.
func quoted(name string) string { return `"` + text.Line(name, 120) + `"` }

func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

func denied(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}

// classifyError quotes neither the registry nor the library, whose text can hold tokens, signed URLs and request ids.
func classifyError(err error, ref name.Reference, secrets []string) error {
	host, image := ref.Context().RegistryStr(), ref.Name()
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = tooLarge("a manifest passes", size(maxDocument))
	}
	if found, ok := errors.AsType[*imageError](err); ok {
		return step.Permanent(found.reason, "The image %s cannot be used: %s", image, found.message)
	}
	if disk, ok := errors.AsType[*fs.PathError](err); ok {
		return step.Transient("CannotUnpack", "The image %s cannot be unpacked: %s. Give the worker a temporary "+
			"folder with room", image, disk.Err)
	}
	if answer, ok := errors.AsType[*busyError](err); ok {
		failure := step.Transient("RegistryUnavailable", "The registry %s answers %d %s for %s. Pawl tries again "+
			"until it recovers", host, answer.status, answer, image)
		failure.RetryAfter = answer.retryAfter
		return failure
	}
	// A denial or a missing image is fixed in the registry, where no watch sees it.
	switch {
	case denied(err) && len(secrets) == 0:
		return step.Transient("RegistryDenied", "The registry %s denies anonymous access to %s. Check the name, and "+
			"give a pull secret with an entry for that host", host, image)
	case denied(err):
		return step.Transient("RegistryDenied", "The registry %s denies access to %s with the pull secret %s. "+
			"Check the name, and that the login is valid and may read it", host, image, strings.Join(secrets, ", "))
	case statusOf(err) == http.StatusNotFound:
		return step.Transient("ImageNotFound", "The image %s was not found. Push it, or correct the name", image)
	}
	return step.Transient("RegistryUnavailable", "The registry %s did not serve %s: %s",
		host, image, causeAndAdvice(err))
}

func causeAndAdvice(err error) string {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](untrusted); ok {
			return "its certificate is signed by an unknown authority. Give that authority as the CA bundle"
		}
		return "its certificate has expired, or is not valid for its name. Renew the certificate"
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return step.NetworkCause(failed) + ". Check the host's name, and that the worker can reach it"
	}
	timeout, isNet := errors.AsType[net.Error](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch status := statusOf(err); {
	case isNet && timeout.Timeout():
		return "no answer in time. Check that the worker can reach it"
	case status != 0:
		return fmt.Sprintf("it answers %d %s. Check that the host is an OCI registry", status, http.StatusText(status))
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return "the connection broke off. Pawl tries again"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch), errors.Is(err, errPlainHTTP):
		return "it speaks plain HTTP. Serve it over HTTPS, or allow plain HTTP for it"
	case strings.Contains(err.Error(), "private/link-local"), strings.Contains(err.Error(), "private or link-local"):
		return "it refers to another host by a private IP address, which is not followed. Have it use that host's name"
	}
	return "its answer is malformed, or does not match its digest. Check the registry, and any proxy in front of it"
}
