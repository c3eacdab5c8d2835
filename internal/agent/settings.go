package agent

import (
	"context"
	"errors"

	"nodegate/internal/config"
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
		own, joinErr = s.join.layers(o.Platform.Observe(ctx, config.Default()))
		layers = append(layers, own...)
	}
	s.Unread = s.join.denied
	for _, layer := range layers {
		s.Files = append(s.Files, layer.Name)
	}
	s.Config, s.Sources, err = config.Merge(layers...)
	return s, errors.Join(listErr, readErr, joinErr, err)
}
