package provider

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

const (
	machineIDFile = "/etc/machine-id"
	dmiUUIDFile   = "/sys/class/dmi/id/product_uuid"
	dmiSerialFile = "/sys/class/dmi/id/product_serial"
)

var hex128 = lazy.Regexp(`^[0-9a-f]{32}$`)

// Machine tells a host from a clone of its disk. Its fields are hashes, or empty where the host has no such value.
type Machine struct {
	ID  string `json:"id,omitempty"`
	DMI string `json:"dmi,omitempty"`
}

// ThisMachine identifies the host.
func ThisMachine(root hostfs.Root) Machine {
	var m Machine
	if id, err := machineID(root); err == nil {
		m.ID = keyedHash(id, "machine")
	}
	if dmi, _ := dmiUUID(root); dmi != "" {
		m.DMI = keyedHash(dmi, "machine")
	}
	return m
}

// Differs reports whether there is evidence that the two are not the same machine.
func (m Machine) Differs(other Machine) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(m.ID, other.ID) || differ(m.DMI, other.DMI)
}

// keyedHash reveals nothing of its key, as machine-id(5) asks. Its output is in released IDs and must never change.
func keyedHash(key string, fields ...string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("nodegate\x00" + strings.Join(fields, "\x00")))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func machineID(root hostfs.Root) (string, error) {
	id, err := root.Line(machineIDFile)
	if err == nil && (!hex128().MatchString(id) || strings.Trim(id, "0") == "") {
		err = fmt.Errorf("%s holds no machine ID; `systemd-machine-id-setup` makes one", machineIDFile)
	}
	return id, err
}

// dmiUUID is empty on a machine that has no UUID. A file that exists but cannot be read is an error:
// going on without the UUID would give an ID that differs from the ID of the next try.
func dmiUUID(root hostfs.Root) (string, error) {
	id, err := root.Line(dmiUUIDFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.ToLower(id), err
}

func byoh(_ context.Context, _ Settings, h Host) (string, error) {
	id, err := machineID(h.Root)
	if err != nil {
		return "", err
	}
	dmi, err := dmiUUID(h.Root)
	return "byoh://" + h.NodeName + "/" + keyedHash(id, "byoh", dmi, h.NodeName), err
}

// vsphere reads the serial, which is always in vCenter's byte order. product_uuid is swapped on some VMs only.
func vsphere(_ context.Context, _ Settings, h Host) (string, error) {
	serial, err := h.Root.Line(dmiSerialFile)
	if err != nil {
		return "", err
	}
	digits, isVMware := strings.CutPrefix(serial, "VMware-")
	digits = strings.ToLower(strings.NewReplacer(" ", "", "-", "").Replace(digits))
	if !isVMware || !hex128().MatchString(digits) {
		return "", fmt.Errorf("%s holds %q, not VMware- and 16 bytes", dmiSerialFile, serial)
	}
	return fmt.Sprintf("vsphere://%s-%s-%s-%s-%s", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]), nil
}

func nutanix(_ context.Context, _ Settings, h Host) (string, error) {
	id, err := dmiUUID(h.Root)
	if err == nil && id == "" {
		err = fmt.Errorf("%s is missing or empty", dmiUUIDFile)
	}
	return "nutanix://" + id, err
}
