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
	// list says that the value is a list, with listSeparator between its items.
	list bool
}

func fieldOf[T any](place *T, parse func(string) (T, error)) field {
	return field{
		get: func() string { return fmt.Sprint(*place) },
		set: func(value string) (err error) {
			*place, err = parse(value)
			return err
		},
	}
}

func (c *Config) keys() map[string]field {
	id, api := &c.ProviderID, &c.APIServer
	keys := map[string]field{
		"providerID.provider":         oneOf(&id.Name, provider.Names()...),
		"providerID.value":            fieldOf(&id.Value, text),
		"providerID.file":             fieldOf(&id.File, absolute),
		"providerID.metadataURL":      fieldOf(&id.MetadataURL, httpURL),
		"apiserver.stableFor":         duration(&api.StableFor, time.Millisecond, time.Hour),
		"apiserver.probeInterval":     duration(&api.ProbeInterval, 100*time.Millisecond, 10*time.Second),
		"apiserver.probeTimeout":      duration(&api.ProbeTimeout, 100*time.Millisecond, 10*time.Second),
		"apiserver.connectInterval":   duration(&api.ConnectInterval, 100*time.Millisecond, time.Minute),
		"apiserver.endpoint":          fieldOf(&api.Endpoint, endpoint),
		"apiserver.ca":                fieldOf(&api.CA, certificates),
		"cni.source":                  oneOf(&c.CNI.Source, SourceDaemonSet, SourceHost),
		"cni.expect":                  fieldOf(&c.CNI.Expect, text),
		"cni.healthURL":               fieldOf(&c.CNI.HealthURL, httpURL),
		"cni.healthCAFile":            fieldOf(&c.CNI.HealthCAFile, absolute),
		"cni.latch":                   fieldOf(&c.CNI.Latch, boolean),
		"cni.trial":                   fieldOf(&c.CNI.Trial, toggle),
		"cni.moveLeftovers":           fieldOf(&c.CNI.MoveLeftovers, boolean),
		"cni.confDir":                 fieldOf(&c.CNI.ConfDir, absolute),
		"cni.binDir":                  fieldOf(&c.CNI.BinDir, absolute),
		"clusterAPI.enabled":          fieldOf(&c.ClusterAPI.Enabled, boolean),
		"clusterAPI.kubeconfig":       fieldOf(&c.ClusterAPI.Kubeconfig, absolute),
		"clusterAPI.namespace":        fieldOf(&c.ClusterAPI.Namespace, namespace),
		"hold.mode":                   oneOf(&c.Hold.Mode, ModeEnforce, ModeObserve),
		"hold.timeout":                duration(&c.Hold.Timeout, time.Second, 24*time.Hour),
		"hold.onTimeout":              oneOf(&c.Hold.OnTimeout, OnTimeoutRelease, OnTimeoutFail),
		"hold.cordon":                 fieldOf(&c.Hold.Cordon, toggle),
		"hold.whenCNIBreaks":          fieldOf(&c.Hold.WhenCNIBreaks, boolean),
		"hold.afterReboot":            fieldOf(&c.Hold.AfterReboot, boolean),
		"hold.firstControlPlane":      fieldOf(&c.Hold.FirstControlPlane, boolean),
		"hold.karpenterStartupTaints": fieldOf(&c.Hold.KarpenterStartupTaints, boolean),
		"metrics.address":             fieldOf(&c.Metrics.Address, listenAddress),
		"metrics.showDetails":         fieldOf(&c.Metrics.ShowDetails, boolean),
		"metrics.webConfigFile":       fieldOf(&c.Metrics.WebConfigFile, absolute),
	}
	keys["clusterAPI.reportWhileObserving"] = fieldOf(&c.ClusterAPI.ReportWhileObserving, boolean)
	for name, part := range id.Parts.ByName() {
		keys["providerID.parts."+name] = fieldOf(part, text)
	}
	for i := range c.Checks {
		c.Checks[i].addKeys(keys)
	}
	return keys
}

func text(value string) (string, error) { return value, nil }

func oneOf(place *string, allowed ...string) field {
	return fieldOf(place, func(value string) (string, error) {
		if word := strings.ToLower(value); slices.Contains(allowed, word) {
			return word, nil
		}
		return "", fmt.Errorf("%q is not allowed; use one of %s", value, strings.Join(allowed, ", "))
	})
}

func boolean(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is not allowed; use true or false", value)
}

func toggle(value string) (Switch, error) {
	if on, err := boolean(value); err == nil {
		return Switch(strconv.FormatBool(on)), nil
	} else if strings.EqualFold(value, string(Auto)) {
		return Auto, nil
	}
	return "", fmt.Errorf("%q is not allowed; use auto, true or false", value)
}

func duration(place *time.Duration, least, most time.Duration) field {
	return fieldOf(place, func(value string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			return 0, fmt.Errorf("%s has no unit; write a duration such as 15s or 5m", value)
		}
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
		if err != nil {
			return 0, fmt.Errorf("%q is not a duration; write one such as 500ms, 15s, 5m or 1h", value)
		}
		if d < least || d > most {
			return 0, fmt.Errorf("%s is out of range; use a duration from %s to %s", value, least, most)
		}
		return d, nil
	})
}

func absolute(value string) (string, error) {
	if !filepath.IsAbs(value) {
		return "", errors.New("this value is not allowed; use an absolute path") // it may be the content of a file with a secret
	}
	return filepath.Clean(value), nil
}

func namespace(value string) (string, error) {
	if name := strings.ToLower(value); len(validation.IsDNS1123Label(name)) == 0 {
		return name, nil
	}
	return "", fmt.Errorf("%q is not allowed; use the name of a namespace", value)
}

// httpURL, endpoint and certificates do not quote a bad value: it may hold a password, or a key pasted by mistake.

func httpURL(value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("not a URL; write one such as http://127.0.0.1:9099/readiness")
	}
	if u.User != nil && atAfterHost(u) {
		return "", errPasswordsEnd // what was read as the host may be the middle of the password
	}
	return u.String(), nil
}

var errPasswordsEnd = errors.New("it is not clear where the password ends; write # as %23, ? as %3F, / as %2F and @ as %40")

func atAfterHost(u *url.URL) bool {
	return strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@")
}

func endpoint(value string) (string, error) {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || (u.Port() != "" && !isPort(u.Port())) {
		return "", errors.New("not an apiserver address; write one such as https://192.0.2.10:6443")
	}
	return "https://" + strings.ToLower(u.Host) + strings.TrimSuffix(u.Path, "/"), nil
}

func certificates(value string) (string, error) {
	content := []byte(value)
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		content = decoded
	}
	if !x509.NewCertPool().AppendCertsFromPEM(content) {
		return "", errors.New("holds no certificate; give the cluster's CA in PEM, or that PEM in base64")
	}
	return string(bytes.TrimSpace(content)), nil
}

func listenAddress(value string) (string, error) {
	address := strings.ToLower(value)
	if _, port, err := net.SplitHostPort(value); address != MetricsOff && (err != nil || !isPort(port)) {
		return "", errors.New(`it is not allowed; use an address such as ":20258" or "127.0.0.1:20258", or off`)
	}
	return address, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
