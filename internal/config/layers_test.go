package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/fixture"
)

func merge(contents ...string) (Config, Sources, error) {
	var layers []Layer
	for i, content := range contents {
		layers = append(layers, Layer{string(rune('a' + i)), []byte(content)})
	}
	return Merge(layers...)
}

func TestLayersMergeKeyByKey(t *testing.T) {
	c, sources, err := merge(
		"{providerID: {provider: byoh}, hold: {timeout: 3m, onTimeout: fail}, cni: {expect: cilium, latch: false}}",
		"hold:\n  timeout: 4m\n  onTimeout:\ncni:\n  expect: null",
		"hold:\ncni: {}")
	want := Default()
	want.ProviderID.Name, want.NamesProvider, want.Hold.Timeout, want.Hold.OnTimeout, want.CNI.Latch = "byoh", true, 4*time.Minute, OnTimeoutFail, false
	if !reflect.DeepEqual(c, want) || err != nil {
		t.Fatalf("%+v, %v", c, err)
	}
	text, _ := c.YAML(sources)
	for _, line := range []string{`provider: "byoh" # a`, `timeout: "4m0s" # b`, `onTimeout: "fail" # a`, `stableFor: "15s" # default`} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no %s in\n%s", line, text)
		}
	}
}

func TestOnlyTheMergedSettingsHaveToAgree(t *testing.T) {
	if _, _, err := merge("apiserver: {stableFor: 10m}", "hold: {timeout: 20m}"); err != nil {
		t.Error(err)
	}
	if _, _, err := merge("apiserver: {stableFor: 2m}", "hold: {timeout: 1m}"); err == nil || !strings.HasPrefix(err.Error(), "a with b: ") {
		t.Error(err)
	}
}

func TestFaultyLayerIsNamedEvenIfOverridden(t *testing.T) {
	c, _, err := merge("clusterAPI: {enabled: false}", "\nhold: {timeout: soon}", "hold: {timeout: 4m}")
	if err == nil || !strings.HasPrefix(err.Error(), "b: line 2: hold.timeout") || c.ClusterAPI.Enabled {
		t.Errorf("%+v, %v", c.ClusterAPI, err)
	}
}

func TestOptOutOutlastsATypo(t *testing.T) {
	for content, enabled := range map[string]bool{
		"clusterAPI: {enabled: false}\n\thold: {}": false, "clusterAPI: {enabled: nope}": false, "clusterapi: {enabled: false}": false,
		"clusterAPI:\n  # enabled: true\n\thold: {}": true, "{clusterAPI: {enabled: true}, hold: 3}": true,
		"clusterAPI: {enabled: true}\n\thold: {}": true, "clusterAPI: {enabled: Off}\n\thold: {}": false, "clusterAPI: {enabled false\n": false,
	} {
		if c, _, err := merge(content); err == nil || c.ClusterAPI.Enabled != enabled {
			t.Errorf("%q: %+v, %v", content, c.ClusterAPI, err)
		}
	}
}

func TestDropInsAreTakenInOrder(t *testing.T) {
	root := fixture.Tree(t, map[string]string{"/c.d/20.yaml": "", "/c.d/10.yaml": "", "/c.d/.10.yaml": "", "/c.d/10.yaml.dpkg-old": "", "/c.d/30.yml": ""})
	if files, err := DropIns(root.Path("/c.yaml"), ".yaml"); err != nil || !slices.Equal(files, []string{root.Path("/c.d/10.yaml"), root.Path("/c.d/20.yaml")}) {
		t.Error(files, err)
	}
}
