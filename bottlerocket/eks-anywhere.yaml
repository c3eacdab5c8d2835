# The agent's config for EKS Anywhere: make eksa-image BASE=... CONFIG=bottlerocket/eks-anywhere.yaml
providerID:
  provider: none # vSphere's cloud controller sets it
hold:
  timeout: 5m # EKS Anywhere replaces a machine that has no Node after 10 minutes
