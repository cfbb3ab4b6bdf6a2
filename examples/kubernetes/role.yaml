# All that fencepost needs. Apply it in the namespace that the URL names:
#   kubectl apply -n NAMESPACE -f role.yaml
# Then set `serviceAccountName: fencepost` in the pod, or bind the Role to an account of your own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fencepost
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fencepost
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fencepost
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fencepost
subjects:
  - kind: ServiceAccount
    name: fencepost
