// Package lazy keeps work out of the program's start, which every start of kubelet may have to wait for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is compiled at its first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
