// Package settingsapi is a stand-in for Bottlerocket's settings API, with the faults of the real one:
// no compare-and-set, commits that write key by key and do not diff, and an apply that runs later and reports nothing.
// It follows sources/api/apiserver/src/server and sources/api/datastore in bottlerocket-core-kit.
package settingsapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Settings maps full keys, such as settings.kubernetes.provider-id, to JSON values.
type Settings map[string]json.RawMessage

// Text is a setting's value without its quotes; empty if it is unset.
func (s Settings) Text(key string) string {
	var text string
	if json.Unmarshal(s["settings."+key], &text) != nil {
		return string(s["settings."+key])
	}
	return text
}

// Names lists the members of a table, such as host-containers.
func (s Settings) Names(table string) (names []string) {
	for key := range s {
		if rest, inside := strings.CutPrefix(key, "settings."+table+"."); inside {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Guess gives a text its type, as the API does for `apiclient set`.
func Guess(text string) json.RawMessage {
	if text == "true" || text == "false" {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text)
	return quoted
}

// KubeadmBootstrap is the user data of the stand-in for EKS Anywhere's container of that name.
type KubeadmBootstrap struct {
	RunCmd, APIServer, Certificate, Token string
	Files                                 map[string]string
}

// Server serves the API over a datastore directory, which holds one file for each key.
type Server struct {
	Dir string
	// Apply renders the live settings and restarts services. Its error goes nowhere, as in the real one.
	Apply func(live Settings, changed []string) error
	// KeyDelay is the time between two keys of one commit, in which a reader sees half of it.
	KeyDelay time.Duration

	mu       sync.Mutex
	pending  map[string]Settings
	applying sync.Mutex
	applies  sync.WaitGroup
}

// Live reads the datastore.
func (s *Server) Live() Settings {
	live := Settings{}
	files, _ := filepath.Glob(filepath.Join(s.Dir, "settings.*"))
	for _, file := range files {
		if value, err := os.ReadFile(file); err == nil {
			live[filepath.Base(file)] = value
		}
	}
	return live
}

// Store writes one live setting, as user data does at the first boot.
func (s *Server) Store(key string, value json.RawMessage) error {
	temporary := filepath.Join(s.Dir, ".new")
	if err := os.WriteFile(temporary, value, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, filepath.Join(s.Dir, key))
}

// Settle waits for the applies that are under way.
func (s *Server) Settle() { s.applies.Wait() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	tx, keys := query.Get("tx"), strings.Split(query.Get("keys"), ",")
	if query.Has("keys") && query.Get("keys") == "" {
		http.Error(w, "Input 'keys' cannot be empty", http.StatusBadRequest)
		return
	}
	switch r.Method + " " + r.URL.Path {
	case "GET /settings":
		live := s.Live()
		maps.DeleteFunc(live, func(key string, _ json.RawMessage) bool { return query.Has("keys") && !slices.Contains(keys, key) })
		_, _ = w.Write(nest(live, "settings."))
	case "PATCH /settings", "PATCH /settings/keypair":
		s.patch(w, r, tx)
	case "POST /tx/commit_and_apply":
		s.commit(w, tx)
	case "POST /tx/apply":
		s.apply(keys)
		w.WriteHeader(http.StatusNoContent)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) patch(w http.ResponseWriter, r *http.Request, tx string) {
	var body json.RawMessage
	changes := Settings{}
	if json.NewDecoder(r.Body).Decode(&body) != nil || r.Header.Get("Content-Type") != "application/json" {
		http.Error(w, "Json deserialize error", http.StatusBadRequest)
		return
	}
	var keypairs struct {
		Pairs []string `json:"request_payload"`
	}
	if r.URL.Path == "/settings" || json.Unmarshal(body, &keypairs) != nil {
		Flatten("settings", body, changes)
	}
	for _, pair := range keypairs.Pairs {
		key, text, _ := strings.Cut(strings.TrimPrefix(pair, "settings."), "=")
		changes["settings."+key] = Guess(text)
	}
	for key, value := range changes {
		if string(value) == "null" || string(value) == `""` { // a live setting cannot be deleted
			http.Error(w, "Json deserialize error: "+key, http.StatusBadRequest)
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		s.pending = map[string]Settings{}
	}
	if s.pending[tx] == nil {
		s.pending[tx] = Settings{}
	}
	maps.Copy(s.pending[tx], changes)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) commit(w http.ResponseWriter, tx string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.pending[tx]
	delete(s.pending, tx)
	if len(changes) == 0 {
		http.Error(w, "Tried to commit with no pending changes", http.StatusUnprocessableEntity)
		return
	}
	// Backwards, so that standalone-mode lands before provider-id: the worse of the two orders.
	keys := slices.Sorted(maps.Keys(changes))
	for _, key := range slices.Backward(keys) {
		if err := s.Store(key, changes[key]); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		time.Sleep(s.KeyDelay)
	}
	s.apply(keys)
	_ = json.NewEncoder(w).Encode(keys)
}

func (s *Server) apply(keys []string) {
	s.applies.Go(func() {
		s.applying.Lock()
		defer s.applying.Unlock()
		if err := s.Apply(s.Live(), keys); err != nil {
			fmt.Fprintln(os.Stderr, "apply failed:", err)
		}
	})
}

// Flatten adds a nested JSON object to into, under full keys.
func Flatten(prefix string, value json.RawMessage, into Settings) {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil || object == nil {
		into[prefix] = value
		return
	}
	for name, inner := range object {
		Flatten(prefix+"."+name, inner, into)
	}
}

func nest(settings Settings, prefix string) json.RawMessage {
	object := map[string]json.RawMessage{}
	for key, value := range settings {
		if rest, inside := strings.CutPrefix(key, prefix); inside {
			name, _, deeper := strings.Cut(rest, ".")
			if object[name] = value; deeper {
				object[name] = nest(settings, prefix+name+".")
			}
		}
	}
	content, _ := json.Marshal(object)
	return content
}
