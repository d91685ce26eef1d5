# Stands in for a user's installation of Argo CD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argocd
resources: [argocd-cm.yaml]
components: [../../../manifests/argocd]
