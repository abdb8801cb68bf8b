package stack

import (
	"errors"
	"fmt"
	"os"
)

// WithTemporary gives work a new stack on which nothing runs yet, and stops it afterwards.
// Its folder, which has the name in it, is kept only if something has failed.
func WithTemporary(name string, work func(*Stack) error) (err error) {
	dir, err := os.MkdirTemp("", "pawl-"+name+"-")
	if err != nil {
		return err
	}
	s, err := Temporary(dir)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, s.Down()); err == nil {
			err = os.RemoveAll(dir)
		} else {
			err = fmt.Errorf("%w\nThe logs are in %s", err, s.path("logs"))
		}
	}()
	return work(s)
}
