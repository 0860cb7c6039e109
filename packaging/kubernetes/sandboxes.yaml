# A namespace for sandboxes, and an account with no more rights than Hutch needs in it.
apiVersion: v1
kind: Namespace
metadata:
  name: hutch-sandboxes
  labels:
    # So that the account cannot make a privileged pod either.
    pod-security.kubernetes.io/enforce: restricted
---
# Elsewhere, as whoever creates pods in a namespace can read its secrets and use its accounts.
apiVersion: v1
kind: Namespace
metadata:
  name: hutch
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: hutch, namespace: hutch }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: hutch, namespace: hutch-sandboxes }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: hutch, namespace: hutch-sandboxes }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: hutch }
subjects:
  - { kind: ServiceAccount, name: hutch, namespace: hutch }
