package main

import (
	"errors"
	"fmt"
)

const (
	exitNo          = 1
	exitUsage       = 2
	exitError       = 3
	exitNotFound    = 4
	exitTimeout     = 5
	exitProblems    = 6
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes:
  0  success
  1  the run did not succeed, a history does not replay, a plan has changes, an object is stuck, or a check fails
  2  the command line or a setting is wrong
  3  Kubernetes or Temporal cannot be reached, or refused
  4  the object does not exist
  5  --timeout has passed
  6  a plan has a step that would fail or wait

"pawl resolve" exits 1 if a request is not met, and 3 if a catalog cannot be read.`

// errShown is not printed, because the command's output has already shown the cause.
var errShown = errors.New("see the output")

// exitCodeError is an error with an exit code other than exitError.
type exitCodeError struct {
	error
	code int
}

func (e exitCodeError) Unwrap() error { return e.error }

func fail(code int, format string, args ...any) error {
	return exitCodeError{error: fmt.Errorf(format, args...), code: code}
}

// exitWith sets the exit code, and prints no error.
func exitWith(code int) error { return exitCodeError{error: errShown, code: code} }

// usageError blames the command line or a setting for an error. It returns nil for nil.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return exitCodeError{error: err, code: exitUsage}
}

func exitCodeOf(err error) int {
	if coded, ok := errors.AsType[exitCodeError](err); ok {
		return coded.code
	}
	return exitError
}
