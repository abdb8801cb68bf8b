package main

import "fmt"

const (
	exitNo          = 1
	exitUsage       = 2
	exitError       = 3
	exitNotFound    = 4
	exitTimeout     = 5
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes:
  0  success
  1  the run did not succeed, or a history does not replay
  2  the command line or a setting is wrong
  3  Kubernetes or Temporal cannot be reached, or refused
  4  the object does not exist
  5  --timeout has passed`

// exitCodeError is an error with an exit code other than exitError.
type exitCodeError struct {
	error
	code int
}

func fail(code int, format string, args ...any) error {
	return exitCodeError{error: fmt.Errorf(format, args...), code: code}
}
