package bottlerocket

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"nodegate/internal/config"
	"nodegate/internal/lazy"
	"nodegate/internal/providerid/provider"
)

// imageReference wants a registry and a tag or digest: Bottlerocket assumes neither.
var imageReference = lazy.Regexp(`^([a-z0-9-]+(\.[a-z0-9-]+)+(:\d+)?|[a-z0-9-]+:\d+|localhost)(/[a-z0-9._-]+)+(:[\w.-]+|@sha256:[0-9a-f]{64}){1,2}$`)

// NoClusterDNS is the value of ClusterDNS that leaves the setting out.
const NoClusterDNS = "none"

// UserData describes the settings that run the agent.
type UserData struct {
	Image string
	// Bootstrap is for a bootstrap container, in place of a host container.
	Bootstrap bool
	// Karpenter drops standalone-mode from the user data, but keeps a bootstrap command that sets it.
	Karpenter  bool
	ClusterDNS string
}

const standaloneCommand = `[settings.bootstrap-commands.nodegate]
commands = [["apiclient", "set", "kubernetes.standalone-mode=true"]]
mode = "once"
essential = false

`

// TOML is the user data for a config, which was parsed from text.
func (u UserData) TOML(c config.Config, text []byte) (string, error) {
	switch _, err := netip.ParseAddr(u.ClusterDNS); {
	case !imageReference().MatchString(u.Image):
		return "", fmt.Errorf("%q is not a full image reference, such as registry.example.com/nodegate:1.0.0", u.Image)
	case u.ClusterDNS != "" && u.ClusterDNS != NoClusterDNS && err != nil:
		return "", fmt.Errorf("--cluster-dns-ip: %q is neither an IP address nor none", u.ClusterDNS)
	case u.Karpenter && u.Bootstrap:
		return "", errors.New("--karpenter is for the host container; Karpenter keeps a bootstrap container as it is")
	}
	if err := c.ForBottlerocket(!u.Bootstrap); err != nil {
		return "", err
	}
	container := fmt.Sprintf("source = %q\nuser-data = %q\n", u.Image, base64.StdEncoding.EncodeToString(text))
	if u.Bootstrap {
		// Only an essential bootstrap container can keep a node from registering by failing.
		essential := c.Hold.OnTimeout == config.OnTimeoutFail && !c.Observes()
		container = fmt.Sprintf("[settings.bootstrap-containers.nodegate]\nmode = \"once\"\nessential = %t\n%s", essential, container)
	} else {
		container = "[settings.host-containers.nodegate]\nenabled = true\nsuperpowered = true\n" + container
	}

	var kubernetes string
	standalone := !u.Bootstrap && !c.Observes() // in observe mode, not even a failed pull may hold a node
	if standalone && u.Karpenter {
		container = standaloneCommand + container
	} else if standalone {
		kubernetes = "standalone-mode = true\n"
	}
	// Only the AWS variants work this address out. Pods have no DNS without it, or with a wrong one.
	id := c.ProviderID.Choose(func() (string, bool) { return "", false })
	onAWS := u.Karpenter || id.Name == provider.AWS || strings.HasPrefix(id.Value, "aws://")
	unanswered := u.ClusterDNS == "" && !onAWS && !u.Bootstrap
	switch {
	case u.ClusterDNS != "" && u.ClusterDNS != NoClusterDNS:
		kubernetes += fmt.Sprintf("cluster-dns-ip = %q # the address of the cluster's DNS Service\n", u.ClusterDNS)
	case unanswered && id.Name == provider.None:
		kubernetes += "# Outside AWS, pods have no DNS unless cluster-dns-ip is set here.\n"
	case unanswered:
		return "", errors.New("outside AWS, Bottlerocket has to be told the address of the cluster's DNS Service: add --cluster-dns-ip " +
			"with what `kubectl -n kube-system get service kube-dns` shows, or with none if your own user data sets it")
	}
	if kubernetes != "" {
		kubernetes = "[settings.kubernetes]\n" + kubernetes + "\n"
	}
	return kubernetes + container, nil
}
