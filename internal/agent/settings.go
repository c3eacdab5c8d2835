package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"nodegate/internal/config"
	"nodegate/internal/hostfs"
)

// Settings are the config's layers, merged.
type Settings struct {
	config.Config
	Sources config.Sources
	// Files names the layers, in order.
	Files []string
	// Unread says why the join's own layer is left out for this user.
	Unread error

	join joinConfig
}

// LoadSettings reads every layer that applies to the host now. Its error is as config.Merge's.
func LoadSettings(ctx context.Context, o Options) (s Settings, err error) {
	var dropIns []string
	var listErr, joinErr error
	if o.JoinConfigPath != "" {
		dropIns, listErr = config.DropIns(o.ConfigPath, ".yaml")
	}
	layers, readErr := config.ReadLayers(append([]string{o.ConfigPath}, dropIns...)...)
	if s.join = readJoinConfig(o); s.join.exists() {
		var own []config.Layer
		own, joinErr = s.join.layers(o.Reader.Observe(ctx, config.Default()))
		layers = append(layers, own...)
	}
	s.Unread = s.join.denied
	for _, layer := range layers {
		s.Files = append(s.Files, layer.Name)
	}
	s.Config, s.Sources, err = config.Merge(layers...)
	err = errors.Join(listErr, readErr, joinErr, err)
	// No error may stop a join in observe mode, so the mode has to be known in spite of one.
	if err != nil {
		s.Hold.Mode = cmp.Or(config.IntendedMode(layers), o.Store().LastMode())
	}
	return s, err
}

// markers remember valid settings for when the config no longer loads. The copy keeps a running deadline across a restart.
func (s Settings) markers(o Options) []hostfs.Marker {
	text, _ := s.YAML(nil) // text always encodes
	markers := []hostfs.Marker{{Path: o.configCopy(), Content: text}}
	if s.Observes() && s.join.path != "" && strings.HasPrefix(s.Sources["hold.mode"], s.join.path) {
		return markers // a join's own observe mode must not reach the host's next join
	}
	return append(markers, o.Store().ObserveMarker(s.Observes()))
}
