// Package lazy keeps what only one-off commands need out of the start of the daemon and of `wait`.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is compiled at its first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
