package record

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/provider"
)

const memDir = "/state"

func recordOf(id, join string) Record {
	return Record{ProviderID: "acme://" + id, Source: "static", NodeName: "n", Machine: provider.Machine{ID: "m"}, Join: join}
}

// attempt commits on a disk, and reports whether the process lived to the end.
func attempt(disk FS, r Record) (got Record, lived bool, err error) {
	defer func() {
		if p := recover(); p != nil && p != (died{}) {
			panic(p)
		}
	}()
	got, err = Store{Dir: memDir, FS: disk}.Commit(r)
	return got, true, err
}

// explore crashes a commit at every step, and then the recovery from each outcome at every step, down to depth.
// Each try offers another ID. Once one has been returned, no other may ever be.
func explore(start *memFS, wrap func(*memFS) FS, depth int, promised string, tried *int) error {
	for step, lived := 1, false; !lived; step++ {
		disk := start.outcomes()[0]
		if depth > 0 {
			disk.faultAt = step
		}
		*tried++
		got, alive, err := attempt(wrap(disk), recordOf(fmt.Sprint("try", depth), "new"))
		promise := promised
		if lived = alive; lived {
			if err != nil || got.Join != "new" || (promised != "" && got.ProviderID != promised) {
				return fmt.Errorf("got %+v, %w; promised %q", got, err, promised)
			}
			promise = got.ProviderID
		}
		for _, outcome := range disk.outcomes() {
			if depth == 0 {
				break
			}
			if err := explore(outcome, wrap, depth-1, promise, tried); err != nil {
				return fmt.Errorf("after step %d: %w", step, err)
			}
		}
	}
	return nil
}

func disks(t *testing.T) map[string]*memFS {
	used := newMemFS()
	if _, _, err := attempt(used, recordOf("old", "old")); err != nil {
		t.Fatal(err)
	}
	return map[string]*memFS{"new host": newMemFS(), "reused host": used}
}

func TestCrashAtEveryStepAndDuringRecovery(t *testing.T) {
	for name, disk := range disks(t) {
		var tried int
		if err := explore(disk, func(m *memFS) FS { return m }, 2, "", &tried); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		t.Logf("%s: %d runs", name, tried)
	}
}

type noFileSync struct{ *memFS }

func (noFileSync) SyncFile(string) error { return nil }

type noDirSync struct{ *memFS }

func (noDirSync) SyncDir(string) error { return nil }

func TestCrashModelNoticesAMissingSync(t *testing.T) {
	for name, wrap := range map[string]func(*memFS) FS{
		"file": func(m *memFS) FS { return noFileSync{m} }, "directory": func(m *memFS) FS { return noDirSync{m} },
	} {
		if explore(newMemFS(), wrap, 1, "", new(int)) == nil {
			t.Errorf("leaving out the sync of the %s went unnoticed", name)
		}
	}
}

func TestDiskErrorAtEveryStep(t *testing.T) {
	for name, start := range disks(t) {
		for _, errno := range []error{syscall.ENOSPC, syscall.EIO, syscall.EROFS} {
			for step := 1; ; step++ {
				disk := start.outcomes()[0]
				disk.faultAt, disk.fault = step, errno
				got, _, err := attempt(disk, recordOf("first", "new"))
				if err != nil && (!errors.Is(err, errno) || got != Record{}) {
					t.Fatalf("%s, %v at step %d: %+v, %v", name, errno, step, got, err)
				}
				for _, outcome := range disk.outcomes() {
					if err := explore(outcome, func(m *memFS) FS { return m }, 0, got.ProviderID, new(int)); err != nil {
						t.Fatalf("%s, after %v at step %d: %v", name, errno, step, err)
					}
				}
				if disk.steps < step {
					break
				}
			}
		}
	}
}

// releasedV1 is a record as format 1 writes it. Every later version has to open it.
const releasedV1 = `{
  "version": 1,
  "providerID": "acme://first",
  "source": "static",
  "nodeName": "n",
  "machine": {
    "id": "m"
  },
  "join": "new",
  "checksum": "f09964db18d1bd29"
}`

func load(content string) (Record, error) {
	disk := newMemFS()
	disk.names[memDir+"/provider-id.json"] = &inode{data: []byte(content)}
	return Store{Dir: memDir, FS: disk}.Load()
}

func TestRecordOfALaterFormatIsKept(t *testing.T) {
	const later = `{"version": 2, "providerID": ["of another type"]}`
	disk := newMemFS()
	disk.names[memDir+"/provider-id.json"] = &inode{data: []byte(later)}
	_, err := Store{Dir: memDir, FS: disk}.Commit(recordOf("second", "new"))
	if content, _ := disk.ReadFile(memDir + "/provider-id.json"); string(content) != later || !strings.Contains(fmt.Sprint(err), "from a later nodegate") {
		t.Fatalf("the record has become %s: %v", content, err)
	}
}

func TestDamageIsNeverAnotherID(t *testing.T) {
	want := recordOf("first", "new")
	if got, err := load(releasedV1); got != want {
		t.Fatalf("format 1 opens as %+v, %v; its checksum is %s", got, err, want.checksum())
	}
	for i := range len(releasedV1) {
		flipped := []byte(releasedV1)
		flipped[i] ^= 1
		for _, damaged := range []string{releasedV1[:i], string(flipped)} {
			if got, err := load(damaged); got != want && (err == nil || !strings.Contains(err.Error(), "provider-id.json")) {
				t.Fatalf("%q opens as %+v, %v", damaged, got, err)
			}
		}
	}
}

func TestMalformedIDIsNeverWritten(t *testing.T) {
	disk := newMemFS()
	if _, _, err := attempt(disk, recordOf("", "new")); !errors.Is(err, provider.ErrMalformed) || len(disk.names) > 0 {
		t.Fatalf("%v, and the disk has %v", err, disk.names)
	}
}

func TestRacingProcessesAgree(t *testing.T) {
	if dir := os.Getenv("RECORD_RACE_DIR"); dir != "" {
		_, _ = os.Stdin.Read(make([]byte, 1)) // the starting gun
		got, err := Record{}, hostfs.ErrLocked
		for errors.Is(err, hostfs.ErrLocked) { // as the agent does, on a machine so busy that the wait for the lock runs out
			got, err = Disk(dir).Commit(recordOf(fmt.Sprint(os.Getpid()), "new"))
		}
		fmt.Print(got.ProviderID, err)
		syscall.Exit(0)
	}
	dir := filepath.Join(t.TempDir(), "state")
	if _, err := Disk(dir).Commit(recordOf("old", "old")); err != nil {
		t.Fatal(err)
	}
	gun, trigger, _ := os.Pipe()
	var racers []*exec.Cmd
	for range 32 {
		cmd := exec.Command(os.Args[0], "-test.run=^TestRacingProcessesAgree$")
		cmd.Env, cmd.Stdin, cmd.Stdout = append(os.Environ(), "RECORD_RACE_DIR="+dir), gun, new(strings.Builder)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		racers = append(racers, cmd)
	}
	_ = trigger.Close()
	for _, cmd := range racers {
		_ = cmd.Wait()
	}
	existing, err := Disk(dir).Load()
	for _, cmd := range racers {
		if said := fmt.Sprint(cmd.Stdout); err != nil || existing.Join != "new" || said != existing.ProviderID+"<nil>" {
			t.Errorf("one process got %q, and the record is %+v, %v", said, existing, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(releasedV1)
	f.Fuzz(func(t *testing.T, content string) {
		if got, err := load(content); err == nil && !strings.Contains(content, got.checksum()) && !strings.Contains(content, `\u`) {
			t.Fatalf("opened without its checksum: %+v", got)
		}
	})
}
