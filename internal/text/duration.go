package text

import (
	"math"
	"strings"
	"time"
)

// Duration reads what time.ParseDuration does, and days or weeks before that.
func Duration(s string) (d time.Duration, ok bool) {
	i := strings.IndexAny(s, "dw")
	if i < 0 {
		d, err := time.ParseDuration(s)
		return d, err == nil
	}
	hours, err := time.ParseDuration(s[:i] + "h")
	factor := map[byte]time.Duration{'d': 24, 'w': 7 * 24}[s[i]]
	if err != nil || hours < 0 || hours > math.MaxInt64/2/factor || strings.ContainsAny(s[:i], "hms") {
		return 0, false
	}
	rest, err := time.ParseDuration("0s" + s[i+1:])
	return hours*factor + rest, err == nil && hours*factor+rest >= 0
}
