package object

// StopsOnlyTeardown reports whether the hold is one under which a deleted object may go on with its usual work.
func (h Hold) StopsOnlyTeardown() bool { return h == Protected || h == TeardownHeld }
