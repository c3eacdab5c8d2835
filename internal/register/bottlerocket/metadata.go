package bottlerocket

import (
	"context"
	"time"

	"nodegate/internal/providerid"
	"nodegate/internal/providerid/provider"
)

// The service is on the instance's own link. The loop waits for it, so it is neither given long nor asked often.
const metadataLimit, metadataRetry = 2 * time.Second, 10 * time.Second

// metadata is what EC2's metadata service has said. An answer stands for good, since an instance's ID never changes.
type metadata struct {
	own   providerid.OwnID
	asked time.Time
}

// ownID is what pluto's ID is compared with. It is the zero value unless the config names that source.
func (m *metadata) ownID(ctx context.Context, s provider.Settings, given string) providerid.OwnID {
	if s.Name != provider.AWS || !s.Intrinsic() || given == "" {
		return providerid.OwnID{}
	}
	if m.own.ID == "" && time.Since(m.asked) > metadataRetry {
		ctx, cancel := context.WithTimeout(ctx, metadataLimit)
		defer cancel()
		id, err := s.Resolve(ctx, provider.Host{})
		m.own, m.asked = providerid.OwnID{ID: id}, time.Now()
		if err != nil {
			m.own.Unread = err.Error()
		}
	}
	return m.own
}
