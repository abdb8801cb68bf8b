package keyring

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// PreviousSuffix makes the name of the key that holds a generated key's value from before the last rotation.
const PreviousSuffix = ".previous"

// MinPeriod is the shortest time between two rotations on the clock.
const MinPeriod = time.Minute

// periodForm is what the CRDs accept. It is too short to overflow a duration.
var periodForm = regexp.MustCompile(`^([1-9][0-9]{0,3}d|([0-9]{1,5}[hms]){1,3})$`)

// ParsePeriod reads a rotateEvery, such as 30d or 720h. It returns 0 for "", which means never.
func ParsePeriod(written string) (time.Duration, error) {
	period, _ := time.ParseDuration(written) // The form decides what is valid.
	if number, inDays := strings.CutSuffix(written, "d"); inDays {
		days, _ := strconv.Atoi(number)
		period = time.Duration(days) * 24 * time.Hour
	}
	if written != "" && (!periodForm.MatchString(written) || period < MinPeriod) {
		return 0, fmt.Errorf("%.40q is not a time of at least 1m, such as 30d, 720h or 1h30m", written)
	}
	return period, nil
}
