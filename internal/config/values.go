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

	"nodegate/internal/lazy"
)

// Form is what a key's values look like, for the reference and the JSON Schema. It is the parser that validates.
type Form struct {
	// A value is one of the Words or Synonyms, in any letter case, or else matches all of the Pattern, in JavaScript's syntax.
	Words, Synonyms []string
	Pattern         string
	// List says that the value may be a list, which is stored with listSeparator between its items.
	List bool
	// Least and Most bound a duration.
	Least, Most time.Duration
}

// values is one kind of value.
type values[T any] struct {
	Form
	// parse says what is allowed if the value is not.
	parse func(string) (T, error)
}

const portPattern = `0*([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`

var (
	yesOrNo = []string{"yes", "no", "on", "off"}

	anyText         = values[string]{Form{Pattern: `[\s\S]*`}, text}
	booleans        = values[bool]{Form{Words: []string{"true", "false"}, Synonyms: yesOrNo}, boolean}
	toggles         = values[Switch]{Form{Words: []string{"auto", "true", "false"}, Synonyms: yesOrNo}, toggle}
	paths           = values[string]{Form{Pattern: `/[\s\S]*`}, absolute}
	namespaces      = values[string]{Form{Pattern: `[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?`}, namespace}
	httpURLs        = values[string]{Form{Pattern: `[hH][tT][tT][pP][sS]?://[^\s/?#]+([/?#].*)?`}, httpURL}
	endpoints       = values[string]{Form{Pattern: `([hH][tT][tT][pP][sS]://)?([^\s/?#@:\[]+|\[[^\]]+\])(:(` + portPattern + `)?)?((/[^/].*|/|[?#].*))?`}, endpoint}
	pemCertificates = values[string]{Form{Pattern: `[\s\S]*-----BEGIN CERTIFICATE-----[\s\S]*|[A-Za-z0-9+/=\r\n]{200,}`}, certificates}
	listenAddresses = values[string]{Form{Words: []string{MetricsOff, "false"}, Pattern: `([^:\[\]]*|\[[^\]]*\]):` + portPattern}, listenAddress}
)

func text(value string) (string, error) { return value, nil }

func oneOf(place *string, allowed ...string) field {
	return fieldOf(place, values[string]{Form{Words: allowed}, func(value string) (string, error) {
		if word := strings.ToLower(value); slices.Contains(allowed, word) {
			return word, nil
		}
		return "", fmt.Errorf("%q is not allowed; use one of %s", value, strings.Join(allowed, ", "))
	}})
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

var splitNumber = lazy.Regexp(`[\d.] +[\d.]`)

func duration(place *time.Duration, least, most time.Duration) field {
	form := Form{Pattern: `\+? *((\d+\.?\d*|\.\d+) *([nNuUµμmM] *[sS]|[sSmMhH]) *)+`, Least: least, Most: most}
	return fieldOf(place, values[time.Duration]{form, func(value string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			return 0, fmt.Errorf("%s has no unit; write a duration such as 15s or 5m", value)
		}
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
		if err != nil || splitNumber().MatchString(value) {
			return 0, fmt.Errorf("%q is not a duration; write one such as 500ms, 15s, 5m or 1h", value)
		}
		if d < least || d > most {
			return 0, fmt.Errorf("%s is out of range; use a duration from %s to %s", value, least, most)
		}
		return d, nil
	}})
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
	if strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") { // what was read as the host may be a part of a password
		return "", errors.New("it is not clear where the password ends; write # as %23, ? as %3F, / as %2F and @ as %40")
	}
	return u.String(), nil
}

func endpoint(value string) (string, error) {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || (u.Port() != "" && !isPort(u.Port())) {
		return "", errors.New("not an apiserver address; write one such as https://192.0.2.10:6443 or https://[2001:db8::10]:6443")
	}
	return (&url.URL{Scheme: "https", Host: strings.ToLower(u.Host), Path: strings.TrimSuffix(u.Path, "/")}).String(), nil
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
	address := strings.ToLower(strings.TrimPrefix(value, "*"))
	if address == "false" { // a tool that rewrites YAML may make that of off
		address = MetricsOff
	}
	if _, port, err := net.SplitHostPort(address); address != MetricsOff && (err != nil || !isPort(port)) {
		return "", errors.New(`it is not allowed; use an address such as ":20258" or "127.0.0.1:20258", or off`)
	}
	return address, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
