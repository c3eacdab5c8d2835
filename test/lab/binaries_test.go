package lab

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestDownloadKeepsOnlyWhatMatchesItsChecksum(t *testing.T) {
	sum := &fstest.MapFile{Data: fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte("binary")))}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"whole": {Data: []byte("binary")}, "whole.sha256": sum,
		"cut": {Data: []byte("bin")}, "cut.sha256": sum,
		"unsummed": {Data: []byte("binary")},
	}))
	defer server.Close()
	for name, want := range map[string]string{"whole": "binary", "cut": "", "unsummed": ""} {
		path := filepath.Join(t.TempDir(), name)
		err := download(server.URL+"/"+name, path)
		if got, _ := os.ReadFile(path); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: saved %q, with error %v", name, got, err)
		}
	}
}
