package memory

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A relocated mapping is read-only and has a file, just as the program's code is.
func TestTrimKeepsWhatOnlyThisProcessHas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "library")
	if err := os.WriteFile(path, make([]byte, os.Getpagesize()), 0o600); err != nil {
		t.Fatal(err)
	}
	mapped := func(value byte) []byte {
		file, _ := os.Open(path)
		defer file.Close()
		page, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
		if err != nil {
			t.Fatal(err)
		}
		if page[0] != value {
			page[0] = value
		}
		if err := unix.Mprotect(page, unix.PROT_READ); err != nil {
			t.Fatal(err)
		}
		return page
	}
	plain, relocated := mapped(0), mapped(7)
	smaps, _ := os.ReadFile("/proc/self/smaps")
	dropped := func(page []byte) bool {
		return slices.ContainsFunc(unchanged(string(smaps)), func(m mapping) bool { return m.from == uintptr(unsafe.Pointer(&page[0])) })
	}
	if !dropped(plain) || dropped(relocated) {
		t.Errorf("the plain page is dropped: %v; the relocated one: %v", dropped(plain), dropped(relocated))
	}
	if Trim(); relocated[0] != 7 {
		t.Error("the relocation is lost")
	}
}
