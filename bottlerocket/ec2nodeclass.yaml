# Karpenter drops standalone-mode from the user data, so a bootstrap command sets it.
# The config in user-data, as `nodegate user-data --karpenter` encodes it:
#   providerID:
#     provider: aws
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: bottlerocket-nodegate
spec:
  amiSelectorTerms:
    - alias: bottlerocket@latest
  role: KarpenterNodeRole-my-cluster
  subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: my-cluster
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: my-cluster
  userData: |
    [settings.bootstrap-commands.nodegate]
    commands = [["apiclient", "set", "kubernetes.standalone-mode=true"]]
    mode = "once"
    essential = false

    [settings.host-containers.nodegate]
    enabled = true
    superpowered = true
    source = "111122223333.dkr.ecr.us-west-2.amazonaws.com/nodegate:1.0.0"
    user-data = "cHJvdmlkZXJJRDoKICBwcm92aWRlcjogYXdzCg=="
