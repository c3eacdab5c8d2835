package byoh

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"nodegate/internal/config"
	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

const (
	// kubeconfigInHome is where the host agent keeps its credential, under the home of whoever runs it.
	kubeconfigInHome = ".byoh/config"
	// A search's result is used for searchAge. A search that takes longer than searchLimit, as on a mount that hangs, is not waited for.
	searchAge, searchLimit = time.Minute, time.Second
)

// hostAgentName matches upstream's program and Platform9's, whose names the kernel cuts to 15 characters.
var hostAgentName = lazy.Regexp(`byoh.*hostag`)

// homeSearch is the latest search for the host agent under any user.
type homeSearch struct {
	mu      sync.Mutex
	began   time.Time
	running bool
	found   string
}

// Evident says what shows that BYOH's host agent manages this host, or else what was looked for. Another user's file is
// only a sign, and is never used as a credential.
func (a *HostAgent) Evident(root hostfs.Root, c config.ClusterAPI) (why string, found bool) {
	if a == nil {
		return "BYOH does not run on this platform", false
	}
	c.Enabled = true
	files := a.Kubeconfigs(c)
	if i := slices.IndexFunc(files, root.Exists); i >= 0 {
		return files[i] + " exists", true
	}
	why = a.search.latest(root)
	return cmp.Or(why, "no BYOH host agent runs, and no user has ~/"+kubeconfigInHome), why != ""
}

func (s *homeSearch) latest(root hostfs.Root) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running || time.Since(s.began) < searchAge {
		return s.found
	}
	s.began, s.running = time.Now(), true
	result := make(chan string, 1)
	go func() {
		found := findHostAgent(root)
		result <- found
		s.mu.Lock()
		defer s.mu.Unlock()
		s.found, s.running = found, false
	}()
	select {
	case s.found = <-result:
	case <-time.After(searchLimit):
	}
	return s.found
}

// findHostAgent looks at the processes first, since that cannot hang, and the host agent is what runs a join's kubeadm.
func findHostAgent(root hostfs.Root) string {
	if len(slices.DeleteFunc(root.ProcessesLike(hostAgentName().MatchString), hostfs.Process.Nested)) > 0 {
		return "its host agent is running"
	}
	homes, _ := fs.Glob(os.DirFS(string(root)), "home/*") // these may belong to the users of a directory service
	passwd, _ := root.Read("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) > 5 {
			homes = append(homes, fields[5])
		}
	}
	for _, home := range homes {
		if file := filepath.Join("/", home, kubeconfigInHome); root.Exists(file) {
			return file + " exists"
		}
	}
	return ""
}
