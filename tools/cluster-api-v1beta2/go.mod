// The lab reads only the CRDs of this version, and builds nothing from it.
module nodegate/tools/cluster-api-v1beta2

go 1.26.0

require sigs.k8s.io/cluster-api v1.14.2
