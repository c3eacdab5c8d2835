# nodegate's settings. Every key is optional, and the commented values are the defaults.
# Files in config.d/*.yaml override this one, key by key.
# Changes apply at once. Check them with `nodegate validate`; `man nodegate` has more.

providerID:
  # auto: BYOH's ID where its host agent is evident, and otherwise none. `nodegate doctor` says which.
  # The others: byoh, none, static, aws, aws-snow, vsphere, nutanix, tinkerbell, metal3, cloudstack, eks-hybrid.
  provider: auto

apiserver:
  # How long the endpoint must be healthy, without a break, before the Node is created.
  # stableFor: 15s
  # The time between new connections during a hold. An idle host makes one in 12 such times.
  # connectInterval: 5s
  # With the endpoint known ahead of the join, a join with no faults waits for nothing.
  # A BYOH host learns it when it is claimed. There is no default.
  # endpoint: https://192.0.2.10:6443

cni:
  # daemonset: CNI arrives after the Node, so its pods are held instead.
  # host: CNI is part of the host, and the Node waits for it.
  # source: daemonset
  # Keep a new Node NotReady until CNI works, for at most 4 minutes, with a file in the CNI directory.
  # latch: true
  # Keep workloads off a new Node until a pod has really started on it.
  # trial: auto
  # At a join, rename the configs that an earlier cluster left behind.
  # moveLeftovers: false

# Show holds on this host's ByoHost, with the BYOH host agent's credential, where there is one.
# In observe mode, that also needs reportWhileObserving.
# clusterAPI: {enabled: true, reportWhileObserving: false}

hold:
  # observe: hold nothing, set no providerID, and only say what would have been held.
  # mode: enforce
  # timeout: 5m
  # release: go on as if there were no agent, unless the providerID is at fault.
  # fail: fail the join, so that BYOH retries it, or keep pods off until CNI works.
  # onTimeout: release
  # Cordon a new Node until its trial and your checks have passed. DaemonSets run meanwhile.
  # cordon: auto
  # Hold scheduling again once CNI has been broken for 30 s.
  # whenCNIBreaks: false
  # Hold scheduling again after each reboot. This also withdraws MetalLB addresses meanwhile.
  # afterReboot: false
  # Keep the first control plane unregistered until the endpoint is stable.
  # firstControlPlane: false

# Your own checks, of the kinds timeSynced, mount, unit, command, file, url, resource, csiDriver and pod. There is no default.
# checks: {data: {mount: /data, holds: registration}, gpu: {resource: nvidia.com/gpu}}

metrics:
  # address: ":20258"
  # Show /status and /readyz in full to other hosts, even if they do not authenticate.
  # showDetails: false
  # TLS and passwords, in Prometheus's web config format. There is no default.
  # webConfigFile: /etc/nodegate/web.yaml
