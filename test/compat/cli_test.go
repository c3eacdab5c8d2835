package compat

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"nodegate/test/certs"
)

// binary is the path of the real program. Only commands that look at no host are run here; TestUpgrade runs the others.
type binary string

func build(t *testing.T) binary {
	path := filepath.Join(t.TempDir(), "nodegate")
	cmd := exec.Command("env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-trimpath", "-tags", "grpcnotrace", "-o", path, "nodegate/cmd/agent")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return binary(path)
}

func (b binary) run(t *testing.T, stdin, args string) (stdout string, code int) {
	cmd := exec.Command(string(b), strings.Fields(args)...)
	cmd.Stdin, cmd.Dir = strings.NewReader(stdin), t.TempDir()
	out, _ := cmd.Output()
	return string(out), cmd.ProcessState.ExitCode()
}

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+) +[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \w+)? {2,}`)
)

// unitCommands are run only by the units and the package scripts, so they may change with any release.
var unitCommands = []string{"run", "wait", "guard", "migrate"}

func (b binary) commands(t *testing.T) (lines []string) {
	help, _ := b.run(t, "", "--help")
	for _, command := range commandLine.FindAllStringSubmatch(help, -1) {
		if slices.Contains(unitCommands, command[1]) {
			continue
		}
		lines = append(lines, "command "+command[1])
		help, _ := b.run(t, "", command[1]+" --help")
		for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
			lines = append(lines, "flag "+command[1]+" "+flag[2]+flag[3])
			if flag[1] != "" {
				lines = append(lines, "flag "+command[1]+" "+flag[1]+flag[3])
			}
		}
	}
	return lines
}

func (b binary) exitCodes(t *testing.T) (lines []string) {
	for _, c := range []struct{ args, stdin string }{
		{"version", ""}, {"completion bash", ""}, {"completion zsh", ""}, {"completion fish", ""},
		{"validate -", "hold: {timeout: 4m}"}, {"validate -", "hold: {timeout: 4}"}, {"validate absent", ""},
		{"user-data --image registry.example.com/nodegate:1 -", "{}"}, {"user-data --image registry.example.com/nodegate:1 --bootstrap -", "{}"},
		{"user-data --image nodegate -", "{}"},
		{"status --config absent", ""}, {"status --config absent -o json", ""}, {"status --config absent -o text", ""},
		{"doctor --config absent -o json", ""}, {"provider-id --config absent", ""},
		{"user-data --image registry.example.com/nodegate:1 --karpenter --cluster-dns-ip 10.100.0.10 -", "providerID: {provider: aws}"},
		{"fleet --kubeconfig absent", ""}, {"fleet -o no-such-format", ""}, {"bundle one two", ""},
		{"status -o no-such-format", ""}, {"version extra", ""}, {"no-such-command", ""}, {"version --no-such-flag", ""},
	} {
		_, code := b.run(t, c.stdin, c.args)
		lines = append(lines, fmt.Sprintf("exit %d from `%s` given %q", code, c.args, c.stdin))
	}
	return lines
}

// configs sets each key, and each value that a key can take from a list. The empty one shows the defaults.
var configs = []string{
	"{}",
	"providerID: {provider: none}", "providerID: {provider: byoh}", "providerID: {provider: vsphere}", "providerID: {provider: nutanix}",
	"providerID: {provider: static, value: 'acme://7'}", "providerID: {provider: static, file: /etc/id}",
	"providerID: {provider: aws, metadataURL: 'http://127.0.0.1:1'}", "providerID: {provider: aws-snow, parts: {deviceIP: 192.0.2.1}}",
	"providerID: {provider: tinkerbell, parts: {namespace: a, hardware: b}}", "providerID: {provider: metal3, parts: {namespace: a, host: b, machine: c}}",
	"providerID: {provider: cloudstack, parts: {instanceID: 420e3f74-ea84-f9a2-7736-6106bb5dbf6b}}",
	"providerID: {provider: eks-hybrid, parts: {region: eu-west-1, cluster: a}}",
	"apiserver: {stableFor: 1ms, probeInterval: 100ms, probeTimeout: 100ms, endpoint: '192.0.2.1:6443', ca: CERTIFICATE}",
	"apiserver: {stableFor: 4m, probeInterval: 10s, probeTimeout: 10s}",
	"cni: {source: host, expect: a, healthURL: 'http://127.0.0.1:1/', confDir: /a, binDir: '/b:/c'}", "cni: {source: daemonset, moveLeftovers: yes}",
	"hold: {timeout: 24h, onTimeout: fail, afterReboot: true, firstControlPlane: on}", "hold: {timeout: 16s, onTimeout: release}",
	"metrics: {address: '127.0.0.1:9', webConfigFile: /absent.yaml}", "metrics: {address: off}",
	"cni: {healthURL: 'https://127.0.0.1:1/', healthCAFile: /absent.pem}", "cni: {latch: false}", "cni: {latch: null}",
	"clusterAPI: {enabled: false}", "clusterAPI: {enabled: true, kubeconfig: /absent, namespace: a}",
	"hold: {mode: observe}", "hold: {mode: enforce}", "hold: {mode: Observe}",
}

// configKeys says what each of the configs comes out as.
func (b binary) configKeys(t *testing.T) (lines []string) {
	pair, err := certs.SelfSigned(time.Now(), net.IPv4(192, 0, 2, 1))
	if err != nil {
		t.Fatal(err)
	}
	certificate := strings.TrimSpace(string(pair.Cert))
	for _, config := range configs {
		shown, _ := b.run(t, strings.Replace(config, "CERTIFICATE", fmt.Sprintf("%q", certificate), 1), "validate --show -")
		var document any
		if err := yaml.Unmarshal([]byte(shown), &document); err != nil {
			t.Fatal(err)
		}
		for key, value := range leaves(document) {
			if config == "{}" || strings.Contains(config, key[strings.LastIndex(key, ".")+1:]+":") {
				lines = append(lines, fmt.Sprintf("config %s is %s in %s", key, strings.Replace(fmt.Sprint(value), certificate, "CERTIFICATE", 1), config))
			}
		}
	}
	return lines
}

// leaves flattens a decoded JSON or YAML document into paths such as .holds[0].kind.
func leaves(document any) map[string]any {
	found := map[string]any{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range node {
				walk(fmt.Sprintf("%s[%d]", path, i), child)
			}
		default:
			found[path] = node
		}
	}
	walk("", document)
	return found
}
