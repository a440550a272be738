// Package engines runs the real controllers of Tekton, Argo Workflows and Argo Rollouts beside real Argo CD, and checks
// the runs and findings that the syncsleuth binary reports. The tests are behind the build tag engines: run
// `make e2e-engines`.
package engines
