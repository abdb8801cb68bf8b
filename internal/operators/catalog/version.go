package catalog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

// ParseRange reads a range in the dialect of catalogs, which is that of blang/semver.
func ParseRange(s string) (semver.Range, error) {
	// The library takes an empty alternative, drops words of one letter, and then panics when the range is used.
	var ranges []semver.Range
	for alternative := range strings.SplitSeq(s, "||") {
		contains, err := semver.ParseRange(strings.TrimSpace(alternative))
		if err != nil || contains == nil {
			return nil, fmt.Errorf("%.80q is not a range such as \">=1.2.0 <2.0.0\"", s)
		}
		ranges = append(ranges, contains)
	}
	return func(version semver.Version) bool {
		for _, contains := range ranges {
			if contains(version) {
				return true
			}
		}
		return false
	}, nil
}

// compareBuilds orders what semantic versioning leaves unordered, so that build 10 comes after build 9.
func compareBuilds(a, b string) int {
	separator := func(r rune) bool { return r == '.' || r == '+' || r == '-' }
	as, bs := strings.FieldsFunc(a, separator), strings.FieldsFunc(b, separator)
	for i := range min(len(as), len(bs)) {
		if order := cmp.Compare(padded(as[i]), padded(bs[i])); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(as), len(bs)), cmp.Compare(a, b))
}

func padded(part string) string {
	if number, err := strconv.ParseUint(part, 10, 64); err == nil {
		return fmt.Sprintf("%020d", number)
	}
	return part
}
