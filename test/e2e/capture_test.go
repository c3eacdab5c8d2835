package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/kube"
	"nodegate/internal/stuck"
	"nodegate/internal/unit"
	"nodegate/test/captured"
	"nodegate/test/lab"
)

var captureDir = flag.String("capture", "", "save what each host shows to doctor into this directory, for doctor's unit tests")

var routine = regexp.MustCompile(`^(I\d{4} |Flag --|(INFO|WARN) nodegate)`)

// capture does nothing without its flag.
func capture(c *lab.Cluster, w *lab.Host) {
	if *captureDir == "" {
		return
	}
	const kept = 70
	ctx := context.Background()
	log, logErr := unit.JournalFunc(func(_ context.Context, args ...string) ([]string, error) {
		for i := range args {
			args[i] = check.Quote(args[i])
		}
		return strings.Split(w.Run("journalctl -q --all --reverse "+strings.Join(args, " ")), "\n"), nil
	}).Entries(ctx, "--unit=kubelet")
	log = slices.DeleteFunc(log, func(e unit.Entry) bool { return routine.MatchString(e.Text) })
	n := captured.Node{Log: log[max(0, len(log)-kept):], PodDirs: strings.Fields(w.Run("ls /var/lib/kubelet/pods || true")), Parts: listParts(ctx, w)}
	n.Kubelet = unit.State{Phase: unit.Exited, Invocation: w.Run("systemctl show -P InvocationID kubelet")}
	if age, err := w.Try("ps -o etimes= -C kubelet"); err == nil {
		seconds, _ := strconv.Atoi(age)
		n.Kubelet.Phase, n.Kubelet.Age = unit.Running, time.Duration(seconds)*time.Second
	}
	var pods kube.List[kube.Pod]
	c.Get("/api/v1/pods?fieldSelector=spec.nodeName="+w.Name, &pods)
	n.Now, n.Bound = time.Now(), pods.Items
	content, err := json.MarshalIndent(n, "", " ")
	if err := errors.Join(logErr, err, os.MkdirAll(*captureDir, 0o755), os.WriteFile(filepath.Join(*captureDir, w.Name+".json"), append(content, '\n'), 0o644)); err != nil {
		c.T.Fatalf("%v", err)
	}
}

// listParts is empty if the runtime does not answer.
func listParts(ctx context.Context, w *lab.Host) (parts []stuck.Part) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := cni.DialCRI(w.Path("/run/containerd/containerd.sock"), 16<<20)
	if err != nil {
		return nil
	}
	defer conn.Close()
	sandboxes, _ := cri.NewRuntimeServiceClient(conn).ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	containers, _ := cri.NewRuntimeServiceClient(conn).ListContainers(ctx, &cri.ListContainersRequest{})
	return stuck.PartsOf(sandboxes.GetItems(), containers.GetContainers(), "") // without an address, no other pod excuses a failure
}
