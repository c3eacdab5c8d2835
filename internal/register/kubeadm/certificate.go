package kubeadm

import (
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

// checkCertificate is the zero value unless a joined kubelet's client certificate has expired, or is damaged.
// Its remedies need no token, and keep the Node.
func (p *Platform) checkCertificate(h register.Host, file, kubeconfig string) check.Check {
	if h.Situation != gate.Joined {
		return check.Check{}
	}
	replace := func(c check.Check, filter check.Advice, name, target string) check.Check {
		return c.Advise("On a control plane, run `(umask 077; kubeadm kubeconfig user --org system:nodes --client-name %s%s >%s)`. "+
			"Bring that file here, and run `cp %[3]s %s && systemctl restart kubelet`. Then delete both copies, which hold a private key.", "system:node:"+h.NodeName, filter, name, target)
	}
	const onlyPEM = ` | sed -n 's/.*client-.*-data: //p' | base64 -d`
	stored, err := p.Root.Read(file)
	switch expired := register.CheckExpiry(h.API, file); {
	case expired.Applies() && string(stored) != h.API.Cert:
		return replace(register.CheckExpiry(h.API, kubeconfig), "", h.NodeName+".conf", kubeconfig)
	case expired.Applies():
		return replace(expired, onlyPEM, h.NodeName+".pem", file)
	case err == nil && h.API.Cert == "" && (kube.Endpoint{Cert: string(stored)}).Leaf() == nil && h.Cluster.URL != "":
		return replace(check.Fail(check.KubeconfigUnreadable, "%s holds no certificate", file), onlyPEM, h.NodeName+".pem", file)
	}
	return check.Check{}
}
