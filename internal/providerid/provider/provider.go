// Package provider works out a host's providerID, and knows each provider's format.
package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"nodegate/internal/hostfs"
)

// Providers that other packages treat specially.
const (
	None = "none"
	// Auto stands for another provider, which Choose picks.
	Auto   = "auto"
	Static = "static"
	BYOH   = "byoh"
	AWS    = "aws"
)

// Settings is the providerID section of the config.
type Settings struct {
	Name string
	// Value and File give the whole ID, in place of the provider's own source.
	Value, File string
	Parts       Parts
	MetadataURL string
	// Why says what made Choose pick Name.
	Why string
}

// Choose settles `provider: auto`. findBYOH says what shows that BYOH manages the host, or else what was looked for.
func (s Settings) Choose(findBYOH func() (why string, found bool)) Settings {
	if s.Name != Auto {
		return s
	}
	if s.Value != "" || s.File != "" {
		s.Name, s.Why = Static, "the config gives an ID"
		return s
	}
	var found bool
	if s.Why, found = findBYOH(); found {
		s.Name = BYOH
	} else {
		s.Name = None
	}
	return s
}

// Parts are the pieces of an ID that the host cannot find out for itself.
type Parts struct{ Namespace, Hardware, Host, Machine, InstanceID, DeviceIP, Region, Cluster string }

// ByName gives each part under its config key.
func (p *Parts) ByName() map[string]*string {
	return map[string]*string{
		"namespace": &p.Namespace, "hardware": &p.Hardware, "host": &p.Host, "machine": &p.Machine,
		"instanceID": &p.InstanceID, "deviceIP": &p.DeviceIP, "region": &p.Region, "cluster": &p.Cluster,
	}
}

// Host is the machine that an ID is for.
type Host struct {
	Root     hostfs.Root
	NodeName string
}

// ErrMalformed marks an ID that its source gave but that must not be used. Any other error is a source that failed.
var ErrMalformed = errors.New("malformed providerID")

type definition struct {
	form    string // for people
	pattern string
	parts   []string
	// resolve is nil where the whole ID has to be given.
	resolve func(context.Context, Settings, Host) (string, error)
	// intrinsic providers read the ID from the machine itself, so a cloned disk cannot carry it along.
	intrinsic bool
}

const (
	label = `[a-z0-9]([a-z0-9.-]*[a-z0-9])?`
	uuid  = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
)

var definitions = map[string]definition{
	None:   {},
	Auto:   {},
	Static: {form: "<scheme>://<id>", pattern: `[A-Za-z][A-Za-z0-9+.-]*://.+`},
	BYOH:   {form: "byoh://<node name>/<suffix>", pattern: `byoh://` + label + `/.+`, resolve: byoh, intrinsic: true},
	AWS: {
		form: "aws:///<zone>/<instance ID>", pattern: `aws:///[a-z][a-z0-9-]+/i-([0-9a-f]{8}|[0-9a-f]{17})`,
		resolve: aws, intrinsic: true,
	},
	"aws-snow": {
		form: "aws-snow:///<device IP>/<instance ID>", pattern: `aws-snow:///\d{1,3}(\.\d{1,3}){3}/s\.i-[0-9a-f]{17}`,
		parts: []string{"deviceIP"}, resolve: awsSnow, intrinsic: true,
	},
	"vsphere": {form: "vsphere://<UUID>", pattern: `vsphere://` + uuid, resolve: vsphere, intrinsic: true},
	"nutanix": {form: "nutanix://<UUID>", pattern: `nutanix://` + uuid, resolve: nutanix, intrinsic: true},
	"tinkerbell": {
		form: "tinkerbell://<namespace>/<hardware>", pattern: `tinkerbell://` + label + `/` + label,
		parts: []string{"namespace", "hardware"}, resolve: fromParts("tinkerbell://$namespace/$hardware"),
	},
	"metal3": {
		form: "metal3://<namespace>/<host>/<machine>", pattern: `metal3://(` + label + `/` + label + `/` + label + `|` + uuid + `)`,
		parts: []string{"namespace", "host", "machine"}, resolve: fromParts("metal3://$namespace/$host/$machine"),
	},
	"cloudstack": {
		form: "cloudstack:///<instance UUID>", pattern: `cloudstack:///` + uuid, parts: []string{"instanceID"},
		resolve: fromParts("cloudstack:///$instanceID"),
	},
	"eks-hybrid": {
		form: "eks-hybrid:///<region>/<cluster>/<node name>", pattern: `eks-hybrid:///[a-z]+(-[a-z]+)+-\d+/[A-Za-z0-9][\w-]*/` + label,
		parts: []string{"region", "cluster"}, resolve: fromParts("eks-hybrid:///$region/$cluster/$node"),
	},
}

func fromParts(template string) func(context.Context, Settings, Host) (string, error) {
	return func(_ context.Context, s Settings, h Host) (string, error) {
		s.Parts.InstanceID = strings.ToLower(s.Parts.InstanceID)
		parts := s.Parts.ByName()
		parts["node"] = &h.NodeName
		return os.Expand(template, func(name string) string { return *parts[name] }), nil
	}
}

// PartsOf lists the parts that a provider needs, unless it is given the whole ID.
func PartsOf(name string) []string { return definitions[name].parts }

// Names lists the providers.
func Names() []string { return slices.Sorted(maps.Keys(definitions)) }

// Validate finds what is wrong with the settings on any host.
func (s Settings) Validate() error {
	s = s.Choose(func() (string, bool) { return "", false })
	d, whole := definitions[s.Name], s.Value != "" || s.File != ""
	switch {
	case s.Value != "" && s.File != "":
		return errors.New("providerID.value and providerID.file are both set; keep one")
	case s.Name == None && whole:
		return errors.New("providerID.value and providerID.file need a providerID.provider other than none, such as static")
	case s.Name != None && d.resolve == nil && !whole:
		return fmt.Errorf("provider %s needs providerID.value or providerID.file, with an ID of the form %s", s.Name, d.form)
	}
	parts := s.Parts.ByName()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		switch needed := !whole && slices.Contains(d.parts, name); {
		case needed && *parts[name] == "":
			return fmt.Errorf("provider %s needs providerID.parts.%s, or the whole ID in providerID.value or providerID.file", s.Name, name)
		case !needed && *parts[name] != "":
			return fmt.Errorf("providerID.parts.%s would not be used with provider %s and these settings; remove it", name, s.Name)
		}
	}
	switch {
	case s.Value != "":
		if err := s.checkForm(s.Value); err != nil {
			return fmt.Errorf("providerID.value: %w", err)
		}
	case !whole && d.resolve != nil && !d.intrinsic:
		if _, err := s.Resolve(context.Background(), Host{NodeName: "node"}); err != nil {
			return fmt.Errorf("providerID.parts: %w", err)
		}
	}
	return nil
}

// Resolve returns this host's ID, in the provider's format.
func (s Settings) Resolve(ctx context.Context, h Host) (id string, err error) {
	switch {
	case s.Value != "":
		id = s.Value
	case s.File != "":
		if id, err = h.Root.Line(s.File); err == nil && id == "" {
			err = fmt.Errorf("%s is empty", s.File)
		}
		id = strings.TrimPrefix(id, "\ufeff")
		if scheme, _, isURL := strings.Cut(id, "://"); err == nil && (!isURL || strings.ContainsAny(scheme, "{:")) { // it may be some other file, and secret
			err = fmt.Errorf("%w: %s holds nothing of the form %s", ErrMalformed, s.File, definitions[s.Name].form)
		}
	default:
		id, err = definitions[s.Name].resolve(ctx, s, h)
	}
	if err == nil {
		err = s.Check(id, h.NodeName)
	}
	if err != nil {
		return "", err
	}
	return id, nil
}

// Intrinsic reports whether Resolve reads the machine itself, rather than what someone wrote on its disk.
func (s Settings) Intrinsic() bool {
	return s.Value == "" && s.File == "" && definitions[s.Name].intrinsic
}

// Check returns an error unless this provider could give id to the named Node.
func (s Settings) Check(id, nodeName string) error {
	if err := s.checkForm(id); err != nil {
		return err
	}
	return Acceptable(id, nodeName)
}

// Outdated says why a provider's present controller refuses an ID of a form that it once used. It is empty for any other ID.
func Outdated(id string) string {
	if name, isMetal3 := strings.CutPrefix(id, "metal3://"); isMetal3 && !strings.Contains(name, "/") {
		return "CAPM3 refuses that form from v1.14 on, and expects metal3://<namespace>/<host>/<Metal3Machine>"
	}
	return ""
}

// Adopts reports whether an existing Node's ID may stand in for this host's own.
// Only BYOH's controller takes whatever suffix it finds. Every other controller compares the whole ID.
func (s Settings) Adopts(id, nodeName string) bool {
	return s.Name == BYOH && s.Check(id, nodeName) == nil
}

func (s Settings) checkForm(id string) error {
	if err := Plausible(id); err != nil {
		return err
	}
	if unsafe := unsafeCharacter().FindString(id); unsafe != "" {
		return fmt.Errorf("%w: %q holds %q; only letters, digits and . _ : / + ~ - ( ) @ , %% are allowed", ErrMalformed, id, unsafe)
	}
	if d := definitions[s.Name]; !regexp.MustCompile(`^(` + d.pattern + `)$`).MatchString(id) {
		return fmt.Errorf("%w: %q is not of the form %s", ErrMalformed, id, d.form)
	}
	return nil
}
