package provider

import (
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"nodegate/test/fixture"
)

// imds is a mock of the metadata service. With a token, it answers only those who hold it.
func imds(t *testing.T, token string, items map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item, found := items[strings.TrimPrefix(r.URL.Path, "/latest/meta-data/")]
		switch {
		case token != "" && r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" && r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds") != "":
			_, _ = w.Write([]byte(token))
		case r.Header.Get("X-aws-ec2-metadata-token") != token:
			w.WriteHeader(http.StatusUnauthorized)
		case !found:
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = w.Write([]byte(item))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const (
	serial    = "VMware-42 0e 3f 74 ea 84 f9 a2-77 36 61 06 bb 5d bf 6b\n"
	vCenterID = "420e3f74-ea84-f9a2-7736-6106bb5dbf6b"
	machine   = "3f1c9a7be0d24c5f8a6b1d2e3f405162\n"
)

type files = map[string]string

func TestResolve(t *testing.T) {
	ec2 := files{"placement/availability-zone": "us-west-2-lax-1a", "instance-id": "i-0123456789abcdef0"}
	snow, device := files{"instance-id": "s.i-820e4e3364a291289"}, Parts{DeviceIP: "192.0.2.76"}
	for name, c := range map[string]struct {
		settings Settings
		files    files
		want     string
	}{
		"byoh, whose suffix must never change": {Settings{Name: BYOH}, files{machineIDFile: machine}, "byoh://node-1/5dad68bce288c0ac"},
		"static":                               {Settings{Name: "static", Value: "acme://rack1/7"}, nil, "acme://rack1/7"},
		"static, in IBM's form":                {Settings{Name: "static", Value: "ibm://acct///cluster/worker"}, nil, "ibm://acct///cluster/worker"},
		"aws":                                  {Settings{Name: "aws", MetadataURL: imds(t, "t0ken", ec2)}, nil, "aws:///us-west-2-lax-1a/i-0123456789abcdef0"},
		"aws-snow":                             {Settings{Name: "aws-snow", Parts: device, MetadataURL: imds(t, "t0ken", snow)}, nil, "aws-snow:///192.0.2.76/s.i-820e4e3364a291289"},
		"aws-snow without tokens":              {Settings{Name: "aws-snow", Parts: device, MetadataURL: imds(t, "", snow)}, nil, "aws-snow:///192.0.2.76/s.i-820e4e3364a291289"},
		"vsphere, byte-swapped UUID":           {Settings{Name: "vsphere"}, files{dmiSerialFile: serial, dmiUUIDFile: "743F0E42-84EA-A2F9-7736-6106BB5DBF6B\n"}, "vsphere://" + vCenterID},
		"vsphere, older hardware":              {Settings{Name: "vsphere"}, files{dmiSerialFile: serial, dmiUUIDFile: strings.ToUpper(vCenterID)}, "vsphere://" + vCenterID},
		"nutanix":                              {Settings{Name: "nutanix"}, files{dmiUUIDFile: "5B4C3A2E-91D0-4F6B-8C7A-0E1F2A3B4C5D\n"}, "nutanix://5b4c3a2e-91d0-4f6b-8c7a-0e1f2a3b4c5d"},
		"tinkerbell":                           {Settings{Name: "tinkerbell", Parts: Parts{Namespace: "eksa-system", Hardware: "dell-07"}}, nil, "tinkerbell://eksa-system/dell-07"},
		"tinkerbell from a Windows file":       {Settings{Name: "tinkerbell", File: "/etc/id"}, files{"/etc/id": "\ufefftinkerbell://a/b\r\n"}, "tinkerbell://a/b"},
		"metal3":                               {Settings{Name: "metal3", Parts: Parts{Namespace: "metal3", Host: "node-0", Machine: "test1-x7k"}}, nil, "metal3://metal3/node-0/test1-x7k"},
		"metal3, legacy":                       {Settings{Name: "metal3", Value: "metal3://" + vCenterID}, nil, "metal3://" + vCenterID},
		"cloudstack":                           {Settings{Name: "cloudstack", Parts: Parts{InstanceID: strings.ToUpper(vCenterID)}}, nil, "cloudstack:///" + vCenterID},
		"eks-hybrid":                           {Settings{Name: "eks-hybrid", Parts: Parts{Region: "us-gov-west-1", Cluster: "Edge_1"}}, nil, "eks-hybrid:///us-gov-west-1/Edge_1/node-1"},
	} {
		got, err := c.settings.Resolve(t.Context(), Host{Root: fixture.Tree(t, c.files), NodeName: "node-1"})
		if err = errors.Join(err, c.settings.Validate()); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestBadSourcesNeverBecomeAnID(t *testing.T) {
	fromFile := Settings{Name: "static", File: "/id"}
	zone := "placement/availability-zone"
	for want, c := range map[string]struct {
		settings Settings
		files    files
	}{
		"holds no machine ID":           {Settings{Name: BYOH}, files{machineIDFile: "uninitialized\n"}},
		"systemd-machine-id-setup":      {Settings{Name: BYOH}, files{machineIDFile: strings.Repeat("0", 32)}},
		"answered with nothing":         {Settings{Name: "aws", MetadataURL: imds(t, "t", files{zone: "", "instance-id": "i-01234567"})}, nil},
		"instance-id: not offered":      {Settings{Name: "aws", MetadataURL: imds(t, "t", files{zone: "us-east-1a"})}, nil},
		"api/token: not offered":        {Settings{Name: "aws", MetadataURL: imds(t, "", files{zone: "us-east-1a", "instance-id": "i-01234567"})}, nil},
		"not of the form aws:///":       {Settings{Name: "aws", MetadataURL: imds(t, "t", files{zone: "us-east-1a", "instance-id": "i-0123"})}, nil},
		"not VMware- and 16 bytes":      {Settings{Name: "vsphere"}, files{dmiSerialFile: serial[:30]}},
		"stands for no value":           {Settings{Name: "vsphere"}, files{dmiSerialFile: "VMware-" + strings.Repeat("00 ", 16)}},
		"ffffffff-ffff":                 {Settings{Name: "nutanix"}, files{dmiUUIDFile: "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"}},
		"missing or empty":              {Settings{Name: "nutanix"}, nil},
		"/id is empty":                  {fromFile, files{"/id": "\n"}},
		"/id holds nothing of the form": {fromFile, files{"/id": `{"token":"a","server":"https://b"}`}},
		"no such file":                  {fromFile, nil},
		"more than one line":            {fromFile, files{"/id": "a://b\na://c"}},
		`PROVIDER_ID" holds a place`:    {fromFile, files{"/id": "tinkerbell://PROVIDER_ID"}},
		`}}'" holds a placeholder`:      {fromFile, files{"/id": "aws-snow:////'{{ ds.meta_data.instance_id }}'"}},
		`holds "&"`:                     {fromFile, files{"/id": "a://b&c"}},
		`holds " "`:                     {fromFile, files{"/id": "a://b --node-ip"}},
		`1//x" has an empty part`:       {fromFile, files{"/id": "a://1//x"}},
		`zone/" has an empty part`:      {fromFile, files{"/id": "aws:///zone/"}},
		"not of the form cloudstack://": {Settings{Name: "cloudstack", File: "/id"}, files{"/id": "cloudstack://" + vCenterID}},
		"does not name this Node":       {Settings{Name: BYOH, Value: "byoh://node-10/abc"}, nil},
	} {
		got, err := c.settings.Resolve(t.Context(), Host{Root: fixture.Tree(t, c.files), NodeName: "node-1"})
		if got != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v; want an error with %q", got, err, want)
		}
	}
}

func TestBYOHSuffixDiffersBetweenClones(t *testing.T) {
	seen := map[string]bool{}
	for _, h := range []Host{
		{fixture.Tree(t, files{machineIDFile: machine}), "a"},
		{fixture.Tree(t, files{machineIDFile: machine}), "b"},
		{fixture.Tree(t, files{machineIDFile: machine, dmiUUIDFile: vCenterID}), "a"},
		{fixture.Tree(t, files{machineIDFile: "4" + machine[1:]}), "a"},
	} {
		id, err := Settings{Name: BYOH}.Resolve(t.Context(), h)
		suffix := id[strings.LastIndex(id, "/")+1:]
		if err != nil || seen[suffix] || strings.Contains(machine, suffix) {
			t.Errorf("%s, %v", id, err)
		}
		seen[suffix] = true
	}
}

func FuzzProvidersID(f *testing.F) {
	f.Add("byoh://node/abc")
	f.Add("a://b=c")
	f.Fuzz(func(t *testing.T, id string) {
		if (Settings{Name: "static"}).Check(id, "node") == nil && (html.EscapeString(id) != id || strings.ContainsAny(id, " \t\n\\$#=`")) {
			t.Fatalf("%q would not reach kubelet as it is", id)
		}
	})
}

func TestMetadataURLIsNamedOnlyByItsServer(t *testing.T) {
	server := imds(t, "t", nil)
	_, err := aws(t.Context(), Settings{MetadataURL: strings.Replace(server, "//", "//hunter2@", 1) + "/hunter2"}, Host{})
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), server) {
		t.Error(err)
	}
}
