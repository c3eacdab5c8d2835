package bottlerocket

import (
	"encoding/base64"
	"fmt"
	"regexp"
)

// imageReference wants a registry and a tag or digest: Bottlerocket assumes neither.
var imageReference = regexp.MustCompile(`^([a-z0-9-]+(\.[a-z0-9-]+)+(:\d+)?|[a-z0-9-]+:\d+|localhost)(/[a-z0-9._-]+)+(:[\w.-]+|@sha256:[0-9a-f]{64}){1,2}$`)

// UserData is the TOML that runs the agent from an image, with that config.
// Only an essential bootstrap container can keep a node from registering by failing.
func UserData(mode Mode, image string, config []byte, essential bool) (string, error) {
	if !imageReference.MatchString(image) {
		return "", fmt.Errorf("%q is not a full image reference, such as registry.example.com/nodegate:1.0.0", image)
	}
	source := fmt.Sprintf("source = %q\nuser-data = %q\n", image, base64.StdEncoding.EncodeToString(config))
	if mode == BootstrapContainer {
		return fmt.Sprintf("[settings.bootstrap-containers.nodegate]\nmode = \"once\"\nessential = %t\n%s", essential, source), nil
	}
	return "[settings.kubernetes]\nstandalone-mode = true\n\n[settings.host-containers.nodegate]\nenabled = true\nsuperpowered = true\n" + source, nil
}
