package lab

import (
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// AwaitMirrorPod waits until kubelet has reported a static pod's status, which it does only once it has listed its pods.
// Before that list it deletes no pod, so replacing the apiserver that it talks to would leave it waiting for ever.
func (c *Cluster) AwaitMirrorPod(h *Host, name string) {
	c.T.Helper()
	Eventually(c.T, "kubelet reports "+name+" on "+h.Name, func() bool {
		var pod corev1.Pod
		return c.Get("/api/v1/namespaces/kube-system/pods/"+name+"-"+h.Name, &pod) && len(pod.Status.ContainerStatuses) > 0
	})
}

// StopStaticPod takes a control-plane component's manifest away and kills it, so that it has no time to say goodbye.
func (h *Host) StopStaticPod(name string) {
	h.T.Helper()
	h.Run("mv /etc/kubernetes/manifests/" + name + ".yaml /root/")
	Eventually(h.T, name+" stops", func() bool { return !h.OK("pkill -KILL -f '^" + name + " '") })
}

// StartStaticPod undoes StopStaticPod. The pod is a new one, so kubelet does not back off.
func (h *Host) StartStaticPod(name string) {
	h.T.Helper()
	h.Run(fmt.Sprintf(`sed -i -e '/^    lab-start:/d' -e 's/^  labels:/&\n    lab-start: "%d"/' /root/%s.yaml
		mv /root/%[2]s.yaml /etc/kubernetes/manifests/`, time.Now().UnixNano(), name))
}

// AwaitAPIServer waits until the host's apiserver is ready, and returns the last moment at which it was not.
func (h *Host) AwaitAPIServer() (unready time.Time) {
	h.T.Helper()
	Eventually(h.T, "the apiserver is ready", func() bool {
		asked := time.Now()
		code, _ := h.Try("curl -ks -m 2 -o /dev/null -w '%{http_code}' https://127.0.0.1:6443/readyz")
		if code != fmt.Sprint(http.StatusOK) {
			unready = asked
		}
		return unready != asked
	})
	return unready
}
