package lab

import "strings"

// Parts of kubelet's unit.
const (
	DropIns   = "/etc/systemd/system/kubelet.service.d/"
	FlagsFile = "/var/lib/kubelet/kubeadm-flags.env"
	// OperatorFlag is in each of Layouts, wherever its operator would put it.
	OperatorFlag = "--max-pods=77"
	extraArgs    = "KUBELET_EXTRA_ARGS=" + OperatorFlag + "\n"
	WrittenOut   = "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
	StockArgs    = "$KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS"
	VendorDropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
)

// Service is a unit file with those lines.
func Service(lines ...string) string { return "[Service]\n" + strings.Join(lines, "\n") + "\n" }

// ExecStart is a drop-in that replaces the command.
func ExecStart(command string) string { return Service("ExecStart=", "ExecStart="+command) }

// Layout is a way in which kubelet's unit is set up: files to write, and then a script to run.
type Layout struct {
	Files  map[string]string
	Script string
}

// Layouts are those of the common installers, and common edits by hand.
var Layouts = map[string]Layout{
	// kubernetes/release, cmd/krel/templates: the deb, and the rpm.
	"deb": {Files: map[string]string{"/etc/default/kubelet": extraArgs}},
	"rpm": {map[string]string{"/etc/sysconfig/kubelet": extraArgs}, "sed -i s,/etc/default/,/etc/sysconfig/, " + VendorDropIn},
	// BYOH's bundle has the older debs, whose drop-in is under /etc.
	"byoh-bundle": {map[string]string{"/etc/default/kubelet": extraArgs, DropIns + ".keep": ""}, "mv " + VendorDropIn + " " + DropIns},
	// image-builder, roles/kubernetes: a step of its own writes an environment file at each start.
	"image-builder": {Files: map[string]string{
		DropIns + "11-resource-sizing.conf": Service("EnvironmentFile=-/run/kubelet/extra-args.env", "ExecStartPre=/usr/local/bin/sizing"),
		"/usr/local/bin/sizing":             "#!/bin/sh\nmkdir -p /run/kubelet; printf '" + extraArgs + "' >/run/kubelet/extra-args.env\n",
	}},
	// Kubespray, roles/kubernetes/node: a unit of its own, which reads none of kubeadm's files.
	"kubespray": {map[string]string{
		DropIns + "10-kubeadm.conf": "",
		"/etc/systemd/system/kubelet.service": "[Unit]\nAfter=containerd.service\n" + Service("EnvironmentFile=-/etc/kubernetes/kubelet.env",
			"ExecStart=/usr/bin/kubelet $KUBE_LOGTOSTDERR $KUBE_LOG_LEVEL $KUBELET_API_SERVER $KUBELET_HOSTNAME $KUBELET_ARGS", "Restart=always",
			"RestartSec=10s", "[Install]", "WantedBy=multi-user.target"),
		"/etc/kubernetes/kubelet.env": "KUBE_LOG_LEVEL=\"--v=2\"\nKUBELET_HOSTNAME=\"--hostname-override=NAME\"\n" +
			"KUBELET_ARGS=\"" + WrittenOut + " \\\n--config=/etc/kubernetes/kubelet-config.yaml \\\n " + OperatorFlag + "\"\n",
	}, "ln -s /var/lib/kubelet/config.yaml /etc/kubernetes/kubelet-config.yaml; sed -i s/=NAME/=$(hostname)/ /etc/kubernetes/kubelet.env; systemctl reenable kubelet"},
	"shell": {Files: map[string]string{"/etc/default/kubelet": extraArgs, DropIns + "override.conf": ExecStart("/bin/sh -c 'exec /usr/bin/kubelet " + StockArgs + "'")}},
	"wrapper": {Files: map[string]string{
		DropIns + "override.conf":        ExecStart("/usr/local/bin/kubelet-wrapper"),
		"/usr/local/bin/kubelet-wrapper": "#!/bin/sh\n. " + FlagsFile + "\nexec /usr/bin/kubelet " + StockArgs + " " + OperatorFlag + "\n",
	}},
	"written-out": {Files: map[string]string{
		DropIns + "override.conf": ExecStart("/usr/bin/kubelet " + WrittenOut + " --config /var/lib/kubelet/config.yaml " + OperatorFlag),
	}},
	"later-step": {Files: map[string]string{
		DropIns + "override.conf": Service("ExecStartPre=/usr/local/bin/add-flag"),
		"/usr/local/bin/add-flag": "#!/bin/sh\ngrep -q max-pods " + FlagsFile + " || sed -i 's/\"$/ " + OperatorFlag + "\"/' " + FlagsFile + "\n",
	}},
	"files-again": {Files: map[string]string{
		"/etc/default/kubelet":    extraArgs,
		DropIns + "override.conf": Service("EnvironmentFile=", "EnvironmentFile=-"+FlagsFile, "EnvironmentFile=-/etc/default/kube*"),
	}},
	"own-kubeadm-args": {Files: map[string]string{"/etc/default/kubelet": "KUBELET_KUBEADM_ARGS=" + OperatorFlag + "\n"}},
	"short-timeout":    {Files: map[string]string{"/etc/default/kubelet": extraArgs, DropIns + "20-timeout.conf": Service("TimeoutStartSec=5")}},
}

// Apply leaves kubelet stopped.
func (l Layout) Apply(w *Host) {
	w.Run("systemctl stop kubelet")
	for name, content := range l.Files {
		w.Write(name, content)
	}
	w.Run("find /usr/local/bin -type f -exec chmod +x {} +\n" + l.Script + "\nsystemctl daemon-reload")
}
