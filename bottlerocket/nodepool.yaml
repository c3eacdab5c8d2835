# On Karpenter's nodes, nodegate holds pods with the latch alone. To have it set NetworkUnavailable too, use a NodePool
# like this one, and add this to nodegate's config:
#   hold:
#     karpenterStartupTaints: true
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: bottlerocket-nodegate
spec:
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: bottlerocket-nodegate
      requirements:
        - key: kubernetes.io/os
          operator: In
          values: [linux]
      # Karpenter then expects the taint to go, and launches no other node for the pods that wait.
      startupTaints:
        - key: node.kubernetes.io/network-unavailable
          effect: NoSchedule
