package replication

import (
	"fmt"
	"strconv"
	"strings"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/text"
)

// Digest sums up namespaces and copies, in any order. A pass stores that of all it has seen, and the trigger
// compares it with that of its caches: so it notices what has changed, even while it was down, with no list of copies.
type Digest uint64

func digestOf(parts ...string) Digest {
	sum, _ := strconv.ParseUint(text.Hash(parts...), 16, 64) // It is hexadecimal, and short enough.
	return Digest(sum)
}

func (d Digest) String() string { return strconv.FormatUint(uint64(d), 16) }

// Blocked is the place of something that keeps a copy from being made, as status.blocked lists it.
type Blocked string

// BlockedAt returns the place of a copy.
func BlockedAt(key Key, namespace string) Blocked {
	return Blocked(key.Kind.String() + "/" + namespace + "/" + key.Name)
}

// Ref returns the place. Its kind is given with the group.
func (b Blocked) Ref() (ref object.Ref) {
	var rest string
	ref.Kind, rest, _ = strings.Cut(string(b), "/")
	ref.Namespace, ref.Name, _ = strings.Cut(rest, "/")
	return ref
}

// DigestOf returns the share of a namespace: nothing if it is out of reach, and otherwise all that decides its copies.
func (p *Plan) DigestOf(ns Namespace) Digest {
	if !p.Reach.Includes(ns) {
		return 0
	}
	if p.hasTemplates {
		return digestOf(fmt.Sprintf("%q", p.variables(ns)))
	}
	return digestOf(ns.Name, fmt.Sprint(p.inResources(ns), p.inClusterRoles(ns)))
}
