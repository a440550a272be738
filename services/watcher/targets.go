package watcher

import "github.com/syncsleuth/syncsleuth/services/watcher/kube"

// Targets returns what a watcher with this access lists and watches, less the resources to skip.
func (a Access) Targets(skip []string) ([]kube.Target, error) {
	return a.targets(newTranslators("", "").kinds, skip)
}
