package git

// Checker finds the faults of deploy keys, files and variables that no host would take. It calls no host.
// It remembers what it was given, so that it finds a key that comes twice.
type Checker struct{ keys []DeployKey }

// Key returns the fault of a deploy key, or nil.
func (c *Checker) Key(key DeployKey) error {
	s := keySync{inventorySync: &inventorySync{}, wanted: c.keys}
	s.validate([]DeployKey{key})
	c.keys = s.wanted
	return s.firstProblem()
}

// File returns the fault of a file, or nil.
func (*Checker) File(file File) error {
	var s fileSync
	s.validate([]File{file})
	return s.firstProblem()
}

// Variable returns the fault of a variable, or nil.
func (*Checker) Variable(variable Variable) error {
	s := variableSync{inventorySync: &inventorySync{}}
	s.validate([]Variable{variable})
	return s.firstProblem()
}

func (s *repoSync) firstProblem() error {
	if len(s.problems) == 0 {
		return nil
	}
	return s.problems[0]
}
