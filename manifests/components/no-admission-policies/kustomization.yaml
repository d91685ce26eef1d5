# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
# The same as the chart's rbac.admissionPolicies=false
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {"kind":"ValidatingAdmissionPolicy","name":"zoocrat-pods-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicy","metadata":{"name":"zoocrat-pods-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ValidatingAdmissionPolicy","name":"zoocrat-services-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicy","metadata":{"name":"zoocrat-services-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ValidatingAdmissionPolicy","name":"zoocrat-secrets-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicy","metadata":{"name":"zoocrat-secrets-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ValidatingAdmissionPolicyBinding","name":"zoocrat-pods-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicyBinding","metadata":{"name":"zoocrat-pods-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ValidatingAdmissionPolicyBinding","name":"zoocrat-services-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicyBinding","metadata":{"name":"zoocrat-services-zoocrat"},"$patch":"delete"}
  - target: {"kind":"ValidatingAdmissionPolicyBinding","name":"zoocrat-secrets-zoocrat"}
    patch: |
      {"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingAdmissionPolicyBinding","metadata":{"name":"zoocrat-secrets-zoocrat"},"$patch":"delete"}
