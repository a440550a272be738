// Package extension tests the status panel and the Application tab through a real argocd-server, with the set-up of
// deploy/examples/argocd-extension-values.yaml.
//
// Argo CD's module holds no built UI, so Chromium renders the components on a small page that gives them what that UI
// does. It needs chromium on PATH and React under $REACT_DIR, which .ci/programs.sh provides.
package extension
