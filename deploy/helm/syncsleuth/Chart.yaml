apiVersion: v2
name: syncsleuth
description: Says when Argo CD killed a run or is stuck in a loop, with the proof and the fix
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
sources:
  - https://github.com/syncsleuth/syncsleuth
