apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only this network namespace can reach it.
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }
# The machine is not the node's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: { memory.available: "0%" }
failSwapOn: false
featureGates: { KubeletInUserNamespace: true }
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /run/cluster/volume-plugins
