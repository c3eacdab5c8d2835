package bottlerocket

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodegate/internal/config"
)

const image = "r.example.com/nodegate:1"

func TestExamplesMatchTheirCommentsAndTheCommand(t *testing.T) {
	examples, _ := filepath.Glob("../../../bottlerocket/*.toml")
	for _, example := range append(examples, "../../../bottlerocket/ec2nodeclass.yaml") {
		text, _ := os.ReadFile(example)
		found := regexp.MustCompile(`source = "(.*)"\s+user-data = "(.*)"`).FindStringSubmatch(string(text))
		content, _ := base64.StdEncoding.DecodeString(found[2])
		shown := "#   " + strings.ReplaceAll(strings.TrimSpace(string(content)), "\n", "\n#   ") + "\n"
		c, err := config.Parse(example, content)
		if err != nil || len(content) == 0 || !strings.Contains(string(text), shown) {
			t.Errorf("%s does not show its config, or: %v\n%s", example, err, shown)
		}
		data := UserData{Image: found[1], Bootstrap: strings.HasSuffix(example, "bootstrap.toml"), Karpenter: strings.HasSuffix(example, ".yaml")}
		if strings.Contains(string(text), "cluster-dns-ip") {
			data.ClusterDNS = "192.0.2.53"
		}
		printed, err := data.TOML(c, content)
		for line := range strings.Lines(strings.ReplaceAll(printed, "192.0.2.53", "REPLACE with its IP")) {
			if !strings.Contains(string(text), line) {
				t.Errorf("%s lacks %q", example, line)
			}
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestUserDataFitsThePlatform(t *testing.T) {
	const standalone, command, dns = "standalone-mode = true", "standalone-mode=true", `cluster-dns-ip = "10.96.0.10"`
	for _, c := range []struct {
		data         UserData
		config       string
		has, hasNone string
	}{
		{UserData{ClusterDNS: "10.96.0.10"}, "providerID: {provider: vsphere}", dns, command},
		{UserData{}, "", "pods have no DNS unless", "cluster-dns-ip ="},
		{UserData{ClusterDNS: "fd00::a"}, "", `cluster-dns-ip = "fd00::a"`, dns},
		{UserData{}, "providerID: {provider: aws}", standalone, "cluster-dns-ip"},
		{UserData{ClusterDNS: "none"}, "providerID: {provider: vsphere}", standalone, "cluster-dns-ip"},
		{UserData{}, "providerID: {provider: static, value: 'aws:///z/i-1'}", standalone, "cluster-dns-ip"},
		{UserData{Bootstrap: true}, "hold: {mode: observe, onTimeout: fail}", "essential = false", "standalone-mode"},
		{UserData{Karpenter: true}, "", command, "[settings.kubernetes]"},
		{UserData{Karpenter: true}, "hold: {mode: observe}", "superpowered", "standalone-mode"},
		{UserData{ClusterDNS: "10.96.0.10"}, "{hold: {mode: observe}, providerID: {provider: vsphere}}", dns, "standalone-mode"},
		{UserData{Bootstrap: true}, "{hold: {onTimeout: fail}, providerID: {provider: vsphere}}", "essential = true", "[settings.kubernetes]"},
	} {
		parsed, _ := config.Parse("", []byte(c.config))
		c.data.Image = image
		if text, err := c.data.TOML(parsed, nil); err != nil || !strings.Contains(text, c.has) || strings.Contains(text, c.hasNone) {
			t.Errorf("%+v: %v\n%s", c, err, text)
		}
	}
}

func TestUserDataRefusesWhatCannotWork(t *testing.T) {
	for data, valid := range map[UserData]bool{
		{Image: "r.example.com:5000/a/nodegate:1.0"}: true, {Image: "nodegate:1"}: false, {Image: "r.example.com/nodegate"}: false, {}: false,
		{Image: image, ClusterDNS: "kube-dns"}: false, {Image: image, Karpenter: true, Bootstrap: true}: false,
	} {
		if _, err := data.TOML(config.Default(), nil); (err == nil) != valid {
			t.Errorf("%+v: %v", data, err)
		}
	}
}

func TestClusterDNSIsNeverGuessed(t *testing.T) {
	for _, settings := range []string{"{provider: vsphere}", "{provider: eks-hybrid, parts: {region: us-west-2, cluster: c}}", "{provider: auto, value: 'acme://1'}"} {
		c, _ := config.Parse("", []byte("providerID: "+settings))
		if text, err := (UserData{Image: image}).TOML(c, nil); err == nil || !strings.Contains(err.Error(), "--cluster-dns-ip") {
			t.Errorf("%s: %v\n%s", settings, err, text)
		}
	}
}
