package config

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodegate/internal/providerid/provider"
)

// field is one key's place in a Config.
type field struct {
	get func() string
	// set stores a value, or says what is allowed.
	set func(value string) error
}

func fieldOf[T any](place *T, set func(string) error) field {
	return field{get: func() string { return fmt.Sprint(*place) }, set: set}
}

func (c *Config) keys() map[string]field {
	id, api := &c.ProviderID, &c.APIServer
	keys := map[string]field{
		"providerID.provider":     oneOf(&id.Name, provider.Names()...),
		"providerID.value":        text(&id.Value),
		"providerID.file":         absolute(&id.File),
		"providerID.metadataURL":  httpURL(&id.MetadataURL),
		"apiserver.stableFor":     duration(&api.StableFor, time.Millisecond, time.Hour),
		"apiserver.probeInterval": duration(&api.ProbeInterval, 100*time.Millisecond, 10*time.Second),
		"apiserver.probeTimeout":  duration(&api.ProbeTimeout, 100*time.Millisecond, 10*time.Second),
		"apiserver.endpoint":      endpoint(&api.Endpoint),
		"apiserver.ca":            certificates(&api.CA),
		"cni.source":              oneOf(&c.CNI.Source, SourceDaemonSet, SourceHost),
		"cni.expect":              text(&c.CNI.Expect),
		"cni.healthURL":           httpURL(&c.CNI.HealthURL),
		"cni.healthCAFile":        absolute(&c.CNI.HealthCAFile),
		"cni.latch":               boolean(&c.CNI.Latch),
		"cni.moveLeftovers":       boolean(&c.CNI.MoveLeftovers),
		"cni.confDir":             absolute(&c.CNI.ConfDir),
		"cni.binDir":              absolute(&c.CNI.BinDir),
		"clusterAPI.enabled":      boolean(&c.ClusterAPI.Enabled),
		"clusterAPI.kubeconfig":   absolute(&c.ClusterAPI.Kubeconfig),
		"clusterAPI.namespace":    namespace(&c.ClusterAPI.Namespace),
		"hold.mode":               oneOf(&c.Hold.Mode, ModeEnforce, ModeObserve),
		"hold.timeout":            duration(&c.Hold.Timeout, time.Second, 24*time.Hour),
		"hold.onTimeout":          oneOf(&c.Hold.OnTimeout, OnTimeoutRelease, OnTimeoutFail),
		"hold.afterReboot":        boolean(&c.Hold.AfterReboot),
		"hold.firstControlPlane":  boolean(&c.Hold.FirstControlPlane),
		"metrics.address":         listenAddress(&c.Metrics.Address),
		"metrics.webConfigFile":   absolute(&c.Metrics.WebConfigFile),
	}
	for name, part := range id.Parts.ByName() {
		keys["providerID.parts."+name] = text(part)
	}
	return keys
}

func text(to *string) field {
	return fieldOf(to, func(value string) error {
		*to = value
		return nil
	})
}

func oneOf(to *string, allowed ...string) field {
	return fieldOf(to, func(value string) error {
		if *to = strings.ToLower(value); slices.Contains(allowed, *to) {
			return nil
		}
		return fmt.Errorf("%q is not allowed; use one of %s", value, strings.Join(allowed, ", "))
	})
}

func boolean(to *bool) field {
	return fieldOf(to, func(value string) error {
		word := strings.ToLower(value)
		if *to = slices.Contains([]string{"true", "yes", "on"}, word); *to || slices.Contains([]string{"false", "no", "off"}, word) {
			return nil
		}
		return fmt.Errorf("%q is not allowed; use true or false", value)
	})
}

func duration(to *time.Duration, least, most time.Duration) field {
	return fieldOf(to, func(value string) (err error) {
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			return fmt.Errorf("%s has no unit; write a duration such as 15s or 5m", value)
		}
		if *to, err = time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", ""))); err != nil {
			return fmt.Errorf("%q is not a duration; write one such as 500ms, 15s, 5m or 1h", value)
		}
		if *to < least || *to > most {
			return fmt.Errorf("%s is out of range; use a duration from %s to %s", value, least, most)
		}
		return nil
	})
}

func absolute(to *string) field {
	return fieldOf(to, func(value string) error {
		if *to = filepath.Clean(value); !filepath.IsAbs(value) {
			return fmt.Errorf("%q is not allowed; use an absolute path", value)
		}
		return nil
	})
}

func namespace(to *string) field {
	return fieldOf(to, func(value string) error {
		if *to = strings.ToLower(value); len(validation.IsDNS1123Label(*to)) > 0 {
			return fmt.Errorf("%q is not allowed; use the name of a namespace", value)
		}
		return nil
	})
}

// httpURL, endpoint and certificates do not quote a bad value: it may hold a password, or a key pasted by mistake.

func httpURL(to *string) field {
	return fieldOf(to, func(value string) error {
		u, err := url.Parse(value)
		if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return errors.New("not a URL; write one such as http://127.0.0.1:9099/readiness")
		}
		*to = u.String()
		return nil
	})
}

func endpoint(to *string) field {
	return fieldOf(to, func(value string) error {
		if !strings.Contains(value, "://") {
			value = "https://" + value
		}
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || (u.Port() != "" && !isPort(u.Port())) {
			return errors.New("not an apiserver address; write one such as https://192.0.2.10:6443")
		}
		*to = "https://" + strings.ToLower(u.Host) + strings.TrimSuffix(u.Path, "/")
		return nil
	})
}

func certificates(to *string) field {
	return fieldOf(to, func(value string) error {
		content := []byte(value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			content = decoded
		}
		if !x509.NewCertPool().AppendCertsFromPEM(content) {
			return errors.New("holds no certificate; give the cluster's CA in PEM, or that PEM in base64")
		}
		*to = string(bytes.TrimSpace(content))
		return nil
	})
}

func listenAddress(to *string) field {
	return fieldOf(to, func(value string) error {
		*to = strings.ToLower(value)
		if _, port, err := net.SplitHostPort(value); *to != MetricsOff && (err != nil || !isPort(port)) {
			return fmt.Errorf(`%q is not allowed; use an address such as ":20258" or "127.0.0.1:20258", or off`, value)
		}
		return nil
	})
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
