apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: { cluster: test, user: test }
clusters:
  - name: test
    cluster:
      server: https://10.213.0.1:6443
      certificate-authority: /run/cluster/pki/apiserver.crt
users:
  - name: test
    user: { token: TOKEN }
